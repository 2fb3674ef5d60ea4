// The GPU's kernels for fused_layer.h. Each takes a dense layer's narrow product, [tokens,
// columns], and its bias. Private to graph/.
#pragma once

#include "graph/fused_layer.h"

namespace octavo::cuda {

// `x` in the target's precision. A kernel may have written that already.
Tensor rounded(const Tensor& x);

Tensor attention(const Tensor& qkv, const Tensor& bias, const SelfAttentionPlan& plan);
Tensor gelu(const Tensor& product, const Tensor& bias);
Tensor residual_norm(const Tensor& product, const Tensor& bias, const Tensor& residual,
                     const Dropout& dropout, const Norm& norm);

// Whether the program being traced has kernels for these tokens, with results of this width.
bool takes(const Tensor& x, int64_t width);

}  // namespace octavo::cuda
