// A dense layer's bias, and then dropout, the residual and a layer norm. A block spans a whole row.
//
// Constants: kWidth, kRows (for each block of the gradient), kEpsilon and kRate.
#include "cuda/rows.cuh"
#include "graph/dropout_hash.h"

namespace hash = octavo::dropout_hash;

// Replaces each thread's sums with the means over the row.
template <int kCount>
void take_row_means(float (&sums)[kCount]) {
  constexpr int kWarps = kFours / 32;
  __shared__ float of_warps[kCount][kWarps];
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
#pragma unroll
    for (int bit = 1; bit < 32; bit *= 2) sums[i] += exchange(sums[i], bit);
    if (threadIdx.x % 32 == 0) of_warps[i][threadIdx.x / 32] = sums[i];
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    sums[i] = 0;
#pragma unroll
    for (int warp = 0; warp < kWarps; ++warp) sums[i] += of_warps[i][warp];
    sums[i] *= 1.0F / kWidth;
  }
}

// What dropout multiplies this thread's columns by, in the row that has this key.
inline Four dropout(unsigned key) {
  const auto kept = [&](int i) {
    const bool drops =
        kRate > 0 && key * hash::multiplier(4 * column() + i) < hash::threshold(kRate);
    return drops ? 0 : 1 / (1 - kRate);
  };
  return {kept(0), kept(1), kept(2), kept(3)};
}

// `moments` gets each row's mean, and the factor that gives it variance 1.
extern "C" __global__ void __launch_bounds__(kFours)
    residual_norm(const NarrowFour* products, const Four* bias, const Four* residuals,
                  const Four* scale, const Four* shift, const unsigned* keys, NarrowFour* rounded,
                  Four* results, float2* moments) {
  const int row = blockIdx.x;
  const Four own_scale = scale[column()], own_shift = shift[column()];
  const Four x =
      residuals[at(row)] + dropout(keys[row]) * (widen(products[at(row)]) + bias[column()]);
  float mean[] = {sum(x)};
  take_row_means(mean);
  const Four centred = x + all(-mean[0]);
  float variance[] = {sum(centred * centred)};
  take_row_means(variance);
  const float factor = rsqrtf(variance[0] + kEpsilon);
  const Four y = centred * all(factor) * own_scale + own_shift;
  results[at(row)] = y;
  rounded[at(row)] = narrow(y);
  if (threadIdx.x == 0) moments[row] = {mean[0], factor};
}

// d_vectors: [blocks, 3, kWidth], for the bias, the scale and the shift.
extern "C" __global__ void __launch_bounds__(kFours)
    residual_norm_gradient(const NarrowFour* products, const Four* bias, const Four* residuals,
                           const Four* scale, const unsigned* keys, const float2* moments,
                           const NarrowFour* d_rounded, const Four* d_results,
                           NarrowFour* __restrict__ d_products, Four* __restrict__ d_residuals,
                           Four* __restrict__ d_vectors) {
  const int first = blockIdx.x * kRows;
  Four normal[kRows], d_normal[kRows], d_bias = {}, d_scale = {}, d_shift = {};
  float means[2 * kRows];
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    const int row = first + i;
    const Four x =
        residuals[at(row)] + dropout(keys[row]) * (widen(products[at(row)]) + bias[column()]);
    const Four dy = d_results[at(row)] + widen(d_rounded[at(row)]);
    normal[i] = (x + all(-moments[row].x)) * all(moments[row].y);
    d_normal[i] = dy * scale[column()];
    d_scale = d_scale + dy * normal[i];
    d_shift = d_shift + dy;
    means[2 * i] = sum(d_normal[i]);
    means[2 * i + 1] = sum(d_normal[i] * normal[i]);
  }
  take_row_means(means);
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    const int row = first + i;
    const Four dx = (d_normal[i] + all(-means[2 * i]) + normal[i] * all(-means[2 * i + 1])) *
                    all(moments[row].y);
    const Four d_product = dx * dropout(keys[row]);
    d_residuals[at(row)] = dx;
    d_products[at(row)] = narrow(d_product);
    d_bias = d_bias + d_product;
  }
  d_vectors[at(3 * blockIdx.x)] = d_bias;
  d_vectors[at(3 * blockIdx.x + 1)] = d_scale;
  d_vectors[at(3 * blockIdx.x + 2)] = d_shift;
}
