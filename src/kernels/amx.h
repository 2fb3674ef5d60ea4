// Intel's matrix unit, on pairs of bf16.
#pragma once

#include "kernels/matrix.h"

namespace octavo::kernels::amx {

constexpr int64_t kSide = 16;      // A tile has so many rows, and pairs or sums in each.
constexpr int64_t kMostTiles = 3;  // Side by side in a result.

// Whether the processor has it, and the system lets this process use it.
bool is_available();

// A thread multiplies while it has one of these. Afterwards the system need not save its tiles.
struct Tiles {
  Tiles();
  Tiles(const Tiles&) = delete;
  Tiles& operator=(const Tiles&) = delete;
  ~Tiles();
};

struct Sums {
  alignas(64) float rows[kSide][kMostTiles * kSide];
};

// kSide rows from `a` on, one after the other, times b. Both of b's sides are whole tiles, and the
// result's columns beyond b's have no meaning.
Sums multiply(const float* a, const View& b);

}  // namespace octavo::kernels::amx
