#include "step/loss_scale.h"

#include "graph/ops.h"

namespace octavo {

Array LossScale::array() const {
  return {shape().dims, std::vector{factor, calm_steps, skipped, missed_decay}};
}

LossScale LossScale::of(const Array& array) {
  const std::span<const float> values = array.values<float>();
  return {{values[0], values[1], values[2], values[3]}};
}

TracedLossScale::TracedLossScale(const Tensor& array) {
  TensorReader parts(split(array, array.dim(0)));
  for (Tensor* member : {&factor, &calm_steps, &skipped, &missed_decay}) {
    *member = reshape(parts.one(), {});
  }
}

Tensor TracedLossScale::overflows(const Tensor& loss, const Tensor& norm) const {
  return is_finite(loss) & equal(is_finite(norm), 0) & less(LossScale::kLeastFactor, factor);
}

Tensor TracedLossScale::after(const Tensor& overflowed, const Tensor& decay) const {
  const Tensor calm = select(overflowed, 0, calm_steps + 1);
  const Tensor doubles = equal(calm, LossScale::kStepsToDouble);
  const Tensor kept = select(doubles, minimum(factor * 2, LossScale::kMostFactor), factor);
  return stack({select(overflowed, factor * 0.5, kept), select(doubles, 0, calm),
                select(overflowed, skipped + 1, skipped),
                select(overflowed, missed_decay * decay, missed_decay)});
}

}  // namespace octavo
