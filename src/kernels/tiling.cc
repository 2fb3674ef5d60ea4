#include "kernels/tiling.h"

#include <unistd.h>

#include <limits>

#include "base/arithmetic.h"

namespace octavo::kernels {
namespace {

// Packing the right operand costs a block as much as so many more rows would, and fetching the left
// one as much as so many more columns.
constexpr int64_t kPackingRows = 32, kFetchingColumns = 16;

// Half of a core's second-level cache. The rest is for the memory that passes through.
int64_t floats_to_hold() {
  constexpr int64_t kLeast = 256 << 10, kMost = 1280 << 10;
  static const auto bytes = std::clamp<int64_t>(::sysconf(_SC_LEVEL2_CACHE_SIZE), kLeast, kMost);
  return bytes / 2 / int64_t{sizeof(float)};
}

}  // namespace

Run Cut::operator[](int64_t part) const {
  const auto edge = [&](int64_t i) {
    return std::min(count, divide_up(divide_up(count, unit) * i, parts) * unit);
  };
  return {edge(part), edge(part + 1) - edge(part)};
}

Tiling choose_tiling(const TilingProblem& p) {
  const int64_t panels = divide_up(p.columns, p.tile_columns);
  const int64_t held = std::max<int64_t>(1, floats_to_hold() / (p.depth * p.tile_columns));
  const int64_t fewest = divide_up(panels, held);
  Tiling best{};
  int64_t least = std::numeric_limits<int64_t>::max();
  for (int64_t across = fewest; across <= std::min(panels, fewest + p.threads); ++across) {
    // Either the fewest rounds that so many columns of blocks allow, or one more.
    for (const int64_t rounds : {divide_up(across, p.threads), divide_up(across, p.threads) + 1}) {
      const int64_t down = std::min(rounds * p.threads / across, divide_up(p.rows, p.tile_rows));
      const Tiling tiling{{p.rows, p.tile_rows, down}, {p.columns, p.tile_columns, across}};
      const int64_t time = rounds * (tiling.down[0].count + kPackingRows) *
                           (tiling.across[0].count + kFetchingColumns);
      if (time >= least) continue;
      least = time;
      best = tiling;
    }
  }
  return best;
}

}  // namespace octavo::kernels
