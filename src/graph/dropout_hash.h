// The 32-bit hash behind dropout. The graph and the CPU's and GPU's kernels each compute it
// themselves, and must agree to the bit. fold(key, counter) is MurmurHash3's finaliser:
//
//   x = key + counter * kStride;  x ^= x >> 16;  x *= kFirst;  x ^= x >> 13;  x *= kSecond;
//   x ^= x >> 16
//
// It gives each row a key, and each column the odd multiplier 2 * fold(kStride, counter) + 1. An
// element is dropped where their product is below threshold(rate). That is multiplicative hashing,
// at one multiplication an element: a TPU pays dearly for each.
#pragma once

#include <cstdint>

namespace octavo::dropout_hash {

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

}  // namespace octavo::dropout_hash
