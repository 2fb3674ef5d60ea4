// A trace that another runtime is to run, at any length. It is made of the plain definitions, but
// keeps whole the few operations that every runtime has a kernel for. It has no gradient.
#pragma once

#include "graph/tensor.h"

namespace octavo {

// Whether this thread is tracing for such a target.
bool is_portable();

// Each of these is the function of its name, on the last axis.
constexpr const char* kGeluOp = "gelu";
constexpr const char* kTanhGeluOp = "tanh_gelu";
constexpr const char* kSoftmaxOp = "softmax";
constexpr const char* kLayerNormOp = "layer_norm";
constexpr const char* kRunningSumOp = "running_sum";
// Its inputs are those of its region. The attributes `carries` and `slices` count the first ones.
constexpr const char* kScanOp = "scan";

// One of those, whose result has the shape of its first input. `setting` becomes its attribute.
Tensor kept_whole(const char* op, const Tensors& inputs, float setting = 0);
// `step` maps (carry, slices, what it captures) to (carry, outputs). So does the result, but its
// outputs are stacked.
Tensors whole_scan(const Function& step, const Tensors& carry, const Tensors& xs);

}  // namespace octavo
