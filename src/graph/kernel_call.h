// Calls to our own kernels. runtime/cpu_kernels.cc registers those of the CPU under the same names.
#pragma once

#include <string_view>

#include "graph/tensor.h"

namespace octavo {

using KernelSettings = std::vector<std::pair<std::string, float>>;

struct KernelCall {
  std::string name;
  Tensors inputs;
  std::vector<Shape> results;
  KernelSettings settings;
  size_t in_place = 0;  // So many leading results overwrite the leading inputs.
  Rule rule;
  std::string text;  // A further setting.
  Rule first_rule;
};

// Whether the program being traced should use a CPU kernel on `x` in place of the plain definition.
bool use_kernel(const Tensor& x);

// A kernel trusts its shapes, so each fused operation checks them first.
void require_shapes(std::string_view operation, bool they_fit, const Tensors& inputs);

Tensors call_kernel(const KernelCall& call);

// A kernel with one result, whose rule is the kernel NAME_gradient. That one takes the same inputs
// and then the result's gradient, and gives a gradient for each float input. Those come first.
Tensor differentiable_kernel(const std::string& name, const Tensors& inputs, const Shape& result,
                             const KernelSettings& settings = {}, const Rule& first_rule = {});

}  // namespace octavo
