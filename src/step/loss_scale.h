// Dynamic loss scaling (Micikevicius et al., 2018), which keeps gradients within fp16's range.
//
// The mean loss is multiplied by a power of two. Where the gradient overflows, the update is
// skipped and the factor halves; after many steps without that, it doubles. The devices decide all
// of this, since the host is several steps ahead of them.
#pragma once

#include "graph/tensor.h"

namespace octavo {

template <class Number>
struct LossScaleOf {
  Number factor;
  Number calm_steps;    // Since the factor last changed.
  Number skipped;       // Updates, in the whole run.
  Number missed_decay;  // What those would have multiplied the word table's unused rows by.
};

// On the host, and in a checkpoint. The devices hold it as one array.
struct LossScale : LossScaleOf<float> {
  static constexpr double kLeastFactor = 0x1p-14, kMostFactor = 0x1p30;
  static constexpr double kStepsToDouble = 2000;  // As in PyTorch.

  static LossScale initial() { return {{0x1p15F, 0, 0, 1}}; }

  static Shape shape() { return {DType::kF32, {4}}; }
  Array array() const;
  static LossScale of(const Array& array);
};

struct TracedLossScale : LossScaleOf<Tensor> {
  explicit TracedLossScale(const Tensor& array);

  // Whether to skip this step. A smaller factor cannot mend the loss, nor a true NaN.
  Tensor overflows(const Tensor& loss, const Tensor& norm) const;
  // The array for the next step.
  Tensor after(const Tensor& overflowed, const Tensor& decay) const;
};

}  // namespace octavo
