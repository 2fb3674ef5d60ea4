// A dense layer and its gradients, on one blocked matrix product. That is our own so that it runs
// on XLA's threads, with no second pool to compete with them, and gives the same bytes for any
// number. GELU, dropout and the residual are not its epilogues, since none would gain 2%.
#pragma once

#include "kernels/workers.h"

namespace octavo::kernels {

// How products are computed. All but the first round their operands to bf16, and sum in fp32.
enum class Arithmetic { kFp32, kEmulatedBf16, kAvx512Bf16, kAmx };

// The fastest of those three that this processor has.
Arithmetic bf16_arithmetic();

struct Dense {
  int64_t rows, inputs, outputs;
  const float* x;       // [rows, inputs]
  const float* weight;  // [outputs, inputs]
  Arithmetic arithmetic = Arithmetic::kFp32;
};

struct DenseGradient {
  const float* dy;
  float* dx;
  float* d_weight;
  float* d_bias;
};

void dense(const Dense& in, const float* bias, float* y, const Workers& workers);
void dense_gradient(const Dense& in, const DenseGradient& d, const Workers& workers);
// Only d.dx, for which it does not read in.x.
void dense_input_gradient(const Dense& in, const DenseGradient& d, const Workers& workers);

}  // namespace octavo::kernels
