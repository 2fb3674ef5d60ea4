// The three parts of an encoder's layer that begin with a dense layer. Each is defined by the
// operations of fused.h. On a GPU it is one product and one kernel, and may give a narrow result.
#pragma once

#include "graph/fused.h"
#include "graph/program.h"

namespace octavo {

// A dense layer and its input, not yet multiplied.
struct Projection {
  Tensor x, weight, bias;
  Tensor added;  // To the product, if anything is.

  // As `dense`, but a GPU rounds the product before it adds the bias.
  Tensor operator()() const;
};

struct SelfAttentionPlan {
  int64_t heads = 1;
  Places places;
  int64_t reach = 0;  // As in AttentionMask.
  Dropout dropout;
  // If given, it is applied to the queries and to the keys: [rows, length, heads, size].
  std::function<Tensor(const Tensor&)> turn;
  RelativeTerms relative;
};

// qkv(): [rows, length, 3 x width] -> [rows, length, width]
Tensor self_attention(const Projection& qkv, const SelfAttentionPlan& plan);

// gelu(inner())
Tensor gelu(const Projection& inner);

// layer_norm(residual + dropout(branch()))
Tensor residual_norm(const Tensor& residual, const Projection& branch, const Dropout& dropout,
                     const Norm& norm);

// Whether attention skips the work across examples, so that a row may be of any length.
bool has_attention_kernel(const Target& target, int64_t head_size);

}  // namespace octavo
