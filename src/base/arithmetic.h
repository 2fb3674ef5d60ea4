#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace octavo {

constexpr int64_t divide_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }
constexpr int64_t round_up(int64_t count, int64_t unit) { return divide_up(count, unit) * unit; }

// Rounds up to a multiple of `unit`, and by at most 1 / fineness more, so that similar data gives
// the same shapes.
constexpr int64_t bucket(int64_t size, int64_t unit, int64_t fineness = 16) {
  unit =
      std::max(unit, static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(size))) / fineness);
  return std::max<int64_t>(1, divide_up(size, unit)) * unit;
}

}  // namespace octavo
