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

// The 32-bit hash behind dropout. The graph and the CPU kernels each compute it in their own
// way, and must agree to the bit. fold(key, counter) is MurmurHash3's finaliser:
//
//   x = key + counter * kStride;  x ^= x >> 16;  x *= kFirst;  x ^= x >> 13;  x *= kSecond;
//   x ^= x >> 16
//
// It gives each row a key, and each column the odd multiplier 2 * fold(kStride, counter) + 1. An
// element is dropped where their product is below threshold(rate). That is multiplicative hashing,
// at one multiplication an element: a TPU pays dearly for each.
namespace dropout_hash {

constexpr uint32_t kStride = 0x9e3779b9;
constexpr uint32_t kFirst = 0x85ebca6b;
constexpr uint32_t kSecond = 0xc2b2ae35;

// An attention weight's counter is head * kHeadStride + the key's position.
constexpr uint32_t kHeadStride = 1 << 20;

constexpr uint32_t multiplier(uint32_t counter) {
  uint32_t x = kStride + counter * kStride;
  x = (x ^ (x >> 16)) * kFirst;
  x = (x ^ (x >> 13)) * kSecond;
  return 2 * (x ^ (x >> 16)) + 1;
}

constexpr uint32_t threshold(float rate) { return static_cast<uint32_t>(rate * 0x1p32); }

}  // namespace dropout_hash
}  // namespace octavo
