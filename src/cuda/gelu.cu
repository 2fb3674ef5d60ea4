// A dense layer's bias, and then GELU.
//
// Constants: kWidth, and kRows for each block.
#include "cuda/rows.cuh"

// The normal distribution, to 1e-7 (Abramowitz and Stegun, 26.2.17).
struct Normal {
  explicit Normal(float x) : density(0.39894228F * power_of_two(-0.72134752F * x * x)) {
    const float t = __fdividef(1, 1 + 0.2316419F * fabsf(x));
    const float series =
        0.31938153F + t * (-0.35656378F + t * (1.78147794F + t * (-1.82125598F + t * 1.33027443F)));
    below = x < 0 ? density * t * series : 1 - density * t * series;
  }

  float density, below;
};

extern "C" __global__ void gelu(const NarrowFour* __restrict__ products, const Four* bias,
                                NarrowFour* __restrict__ results) {
  const Four own_bias = bias[column()];
#pragma unroll
  for (int row = blockIdx.x * kRows, i = 0; i < kRows; ++i) {
    const Four x = widen(products[at(row + i)]) + own_bias;
    results[at(row + i)] = narrow(each([](float x) { return x * Normal(x).below; }, x));
  }
}

// d_bias: [blocks, kWidth]
extern "C" __global__ void gelu_gradient(const NarrowFour* __restrict__ products, const Four* bias,
                                         const NarrowFour* __restrict__ d_results,
                                         NarrowFour* __restrict__ d_products, Four* d_bias) {
  const auto slope = [](float x) { return Normal(x).below + x * Normal(x).density; };
  const Four own_bias = bias[column()];
  Four total = {};
#pragma unroll
  for (int row = blockIdx.x * kRows, i = 0; i < kRows; ++i) {
    const Four x = widen(products[at(row + i)]) + own_bias;
    const Four dx = widen(d_results[at(row + i)]) * each(slope, x);
    d_products[at(row + i)] = narrow(dx);
    total = total + dx;
  }
  d_bias[at(blockIdx.x)] = total;
}
