// Counter-based random numbers: each is a pure function of a key and a counter, so the same seed
// gives the same run on every machine and standard library.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <span>
#include <string_view>
#include <utility>

namespace octavo {

class Random {
 public:
  explicit Random(uint64_t seed) : key_(mix(seed)) {}

  // An independent stream, named by a number or a word.
  Random fork(uint64_t number) const { return Random(key_ ^ mix(number + kStride)); }
  Random fork(std::string_view word) const {
    Random stream = *this;
    for (const unsigned char letter : word) stream = stream.fork(letter);
    return stream;
  }

  uint64_t bits() { return mix(key_ + ++counter_ * kStride); }

  void skip(uint64_t draws) { counter_ += draws; }

  // The bias of the remainder is below `count` / 2^64.
  uint64_t below(uint64_t count) { return bits() % count; }

  // In (0, 1].
  double uniform() { return static_cast<double>((bits() >> 11) + 1) * 0x1p-53; }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

  template <class T>
  void shuffle(std::span<T> items) {
    for (size_t left = items.size(); left > 1; --left) {
      std::swap(items[left - 1], items[below(left)]);
    }
  }

 private:
  // The constants of SplitMix64.
  static constexpr uint64_t kStride = 0x9e3779b97f4a7c15;
  static constexpr uint64_t mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

  uint64_t key_;
  uint64_t counter_ = 0;
};

}  // namespace octavo
