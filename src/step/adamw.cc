#include "step/adamw.h"

#include <cmath>
#include <limits>
#include <optional>

#include "graph/bundle.h"
#include "graph/fused_update.h"
#include "graph/ops.h"
#include "step/loss_scale.h"

namespace octavo {
namespace {

std::vector<Shape> update_shapes() {
  return concat({{{DType::kI32}}, std::vector(6, Shape{DType::kF32})});
}

// Only the devices know how many updates have been skipped, which Adam's corrections do not count.
UpdateInputs after_skips(UpdateInputs in, const Tensor& skipped) {
  const Tensor updates = convert(in.step, DType::kF32) - skipped;
  in.step_size = in.learning_rate / -expm1(updates * std::log(kAdamBeta1));
  in.square_correction = rsqrt(-expm1(updates * std::log(kAdamBeta2)));
  return in;
}

}  // namespace

Array UpdateSettings::inputs() const {
  const auto scalar = [](double value) { return Array::scalar(static_cast<float>(value)); };
  return bundle(
      {Array::scalar(static_cast<int32_t>(step)), scalar(total_weight > 0 ? 1 / total_weight : 0),
       scalar(max_grad_norm > 0 ? max_grad_norm : std::numeric_limits<double>::infinity()),
       scalar(learning_rate * weight_decay),
       scalar(learning_rate / (1 - std::pow(kAdamBeta1, step - skipped))),
       scalar(1 / std::sqrt(1 - std::pow(kAdamBeta2, step - skipped))), scalar(learning_rate)});
}

Shape UpdateInputs::shape() { return bundle_shape(update_shapes()); }

UpdateInputs UpdateInputs::read(const Tensor& bundled) {
  TensorReader inputs = unbundle(bundled, update_shapes());
  return {inputs.one(), inputs.one(), inputs.one(), inputs.one(),
          inputs.one(), inputs.one(), inputs.one()};
}

Updated adamw(const State<Tensor>& state, const std::vector<WeightRule>& rules,
              const Gradients& gradients, const UpdateInputs& inputs) {
  std::optional<TracedLossScale> scaled;
  if (!state.loss_scale.empty()) scaled.emplace(state.loss_scale[0]);
  const UpdateInputs in = scaled ? after_skips(inputs, scaled->skipped) : inputs;
  const Tensor to_mean = scaled ? in.per_example / scaled->factor : in.per_example;
  const Tensor norm = sqrt(gradients.squares) * to_mean;
  const Tensor scale = minimum(in.max_norm / (norm + 1e-6), 1) * to_mean;
  const auto decay = [&](const WeightRule& rule) {
    return rule.decays ? 1 - in.decay_rate * rule.rate_scale : full({}, 1);
  };

  const Tensor was_well = equal(state.bad_step, 0);
  const Tensor is_well = was_well & is_finite(gradients.loss) & is_finite(norm);
  State<Tensor> next{.bad_step = select(is_well, 0, select(was_well, in.step, state.bad_step))};
  Tensors report{gradients.loss * in.per_example, norm};
  if (scaled) {
    const Tensor overflowed = was_well & scaled->overflows(gradients.loss, norm);
    next.bad_step = select(overflowed, 0, next.bad_step);
    next.loss_scale = {
        select(was_well, scaled->after(overflowed, decay(rules[0])), state.loss_scale[0])};
    report.push_back(convert(overflowed, DType::kF32));
  }

  for (size_t i = 0; i < rules.size(); ++i) {
    const AdamWeight updated =
        adamw_update({state.weights[i], state.means[i], state.squares[i]}, gradients.blocks[i],
                     {is_well, scale, decay(rules[i]), in.step_size * rules[i].rate_scale,
                      in.square_correction});
    next.weights.push_back(updated.weight);
    next.means.push_back(updated.mean);
    next.squares.push_back(updated.square);
  }
  return {.state = next, .report = stack(report)};
}

}  // namespace octavo
