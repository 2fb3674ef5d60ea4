// Shares the result of a matrix product out among threads.
#pragma once

#include "kernels/matrix.h"

namespace octavo::kernels {

// `count` in parts that start at multiples of `unit`, and are as equal as they then can be.
struct Cut {
  int64_t count, unit, parts;

  Run operator[](int64_t part) const;
};

struct Tiling {
  Cut down, across;
};

struct TilingProblem {
  int64_t rows, columns;
  int64_t depth;  // The rows of the right operand that a task holds at a time.
  int64_t tile_rows, tile_columns;
  int threads;
};

// The blocks with which the threads finish soonest, among those whose part of the right operand
// fits in the cache.
Tiling choose_tiling(const TilingProblem& problem);

}  // namespace octavo::kernels
