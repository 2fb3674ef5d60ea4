// Attention over packed examples. It does no work across examples, and none on empty slots.
// graph/fused.h defines the operation.
#pragma once

#include <span>
#include <vector>

#include "kernels/matrix.h"
#include "kernels/workers.h"

namespace octavo::kernels {

struct Attention {
  int64_t rows, queries, keys, heads, size;
  const float* q;                 // [rows, queries, heads, size]
  const float* k;                 // [rows, keys, heads, size]
  const float* v;                 // [rows, keys, heads, size]
  const int32_t* query_examples;  // [rows, queries]
  const int32_t* key_examples;    // [rows, keys]
  const uint32_t* dropout_keys;   // [rows, queries]
  float dropout_rate;
  int64_t reach;
  float scale;  // Of a score, with all that is added to it.

  // The relative terms, where they are not null.
  int64_t distances = 0;
  const float* relative_keys = nullptr;     // [distances, heads, size]
  const float* relative_queries = nullptr;  // [distances, heads, size]
  const float* bias = nullptr;              // [distances, heads]
};

struct AttentionGradient {
  const float* d_out;
  float* dq;
  float* dk;
  float* dv;
  float* d_relative_keys = nullptr;
  float* d_relative_queries = nullptr;
  float* d_bias = nullptr;
};

void attention(const Attention& in, float* out, const Workers& workers);

// Computes the weights again, which costs less than keeping them.
void attention_gradient(const Attention& in, const AttentionGradient& d, const Workers& workers);

// ---- Finds the examples in packed rows: the blocks on the diagonal of the attention matrix.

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
