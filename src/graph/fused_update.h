// The optimiser's fused operations. As in fused.h, each has a plain definition and a CPU kernel.
// They have no gradients.
#pragma once

#include "graph/tensor.h"

namespace octavo {

Tensor sum_of_squares(const Tensors& xs);

// By default PyTorch's.
struct AdamConstants {
  double beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8;
};

struct AdamWeight {
  Tensor weight, mean, square;
};

// Scalars.
struct AdamStep {
  Tensor enabled;            // If false, nothing changes.
  Tensor gradient_scale;     // Averages and clips.
  Tensor decay;              // Multiplies the weight.
  Tensor step_size;          // learning rate / (1 - beta1^step)
  Tensor square_correction;  // 1 / sqrt(1 - beta2^step)
};

AdamWeight adamw_update(const AdamWeight& old, const Tensor& gradient, const AdamStep& step,
                        const AdamConstants& constants = {});

}  // namespace octavo
