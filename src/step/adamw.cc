#include "step/adamw.h"

#include <cmath>
#include <limits>

#include "graph/bundle.h"
#include "graph/fused_update.h"
#include "graph/ops.h"

namespace octavo {
namespace {

std::vector<Shape> update_shapes() {
  return concat({{{DType::kI32}}, std::vector(5, Shape{DType::kF32})});
}

}  // namespace

Array UpdateSettings::inputs() const {
  const auto scalar = [](double value) { return Array::scalar(static_cast<float>(value)); };
  return bundle(
      {Array::scalar(static_cast<int32_t>(step)), scalar(total_weight > 0 ? 1 / total_weight : 0),
       scalar(max_grad_norm > 0 ? max_grad_norm : std::numeric_limits<double>::infinity()),
       scalar(learning_rate * weight_decay),
       scalar(learning_rate / (1 - std::pow(kAdamBeta1, step))),
       scalar(1 / std::sqrt(1 - std::pow(kAdamBeta2, step)))});
}

Shape UpdateInputs::shape() { return bundle_shape(update_shapes()); }

UpdateInputs UpdateInputs::read(const Tensor& bundled) {
  TensorReader inputs = unbundle(bundled, update_shapes());
  return {inputs.one(), inputs.one(), inputs.one(), inputs.one(), inputs.one(), inputs.one()};
}

Updated adamw(const State<Tensor>& state, const std::vector<WeightRule>& rules,
              const Gradients& gradients, const UpdateInputs& in) {
  const Tensor norm = sqrt(gradients.squares) * in.per_example;
  const Tensor scale = minimum(in.max_norm / (norm + 1e-6), 1) * in.per_example;

  const Tensor was_well = equal(state.bad_step, 0);
  const Tensor is_well = was_well & is_finite(gradients.loss) & is_finite(norm);
  State<Tensor> next{.bad_step = select(is_well, 0, select(was_well, in.step, state.bad_step))};

  for (size_t i = 0; i < rules.size(); ++i) {
    const auto [decays, rate_scale] = rules[i];
    const Tensor decay = decays ? 1 - in.decay_rate * rate_scale : full({}, 1);
    const AdamWeight updated =
        adamw_update({state.weights[i], state.means[i], state.squares[i]}, gradients.blocks[i],
                     {is_well, scale, decay, in.step_size * rate_scale, in.square_correction});
    next.weights.push_back(updated.weight);
    next.means.push_back(updated.mean);
    next.squares.push_back(updated.square);
  }
  return {.state = next, .report = stack({gradients.loss * in.per_example, norm})};
}

}  // namespace octavo
