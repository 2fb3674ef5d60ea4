// Finds the examples in packed rows: the blocks on the diagonal of the attention matrix.
#pragma once

#include <span>
#include <vector>

#include "kernels/attention.h"
#include "kernels/matrix.h"

namespace octavo::kernels {

// Slots are numbered through all rows.
struct Block {
  Run queries, keys;
};

// A block for each example that has both queries and keys. The longest come first, so that the
// threads that work through them end together.
std::vector<Block> find_blocks(const Attention& in);

// Zeroes the slots of out[slots, width] that the given side of no block covers.
void zero_outside(std::span<const Block> blocks, Run Block::*side, int64_t slots, int64_t width,
                  float* out);

}  // namespace octavo::kernels
