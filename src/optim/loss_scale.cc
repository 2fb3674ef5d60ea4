// Dynamic loss scaling (Micikevicius et al., 2018), which keeps gradients within fp16's range.
//
// The mean loss is multiplied by a power of two. Where the gradient overflows, the update is
// skipped and the factor halves; after many steps without that, it doubles. The devices decide all
// of this, since the host is several steps ahead of them.
#include "graph/ops.h"
#include "optim/update.h"

namespace octavo {
namespace {

constexpr double kLeastFactor = 0x1p-14, kMostFactor = 0x1p30;
constexpr double kStepsToDouble = 2000;  // As in PyTorch.

void adapt_factor(Descent& descent) {
  const Named<Tensor> old = descent.counters["loss_scale"];
  const Tensor &factor = old["factor"], &skipped = old["skipped"], &missed = old["missed_decay"];
  // A smaller factor cannot mend the loss, nor a true NaN.
  const Tensor may_mend = is_finite(descent.gradients.loss) & equal(is_finite(descent.norm), 0) &
                          less(kLeastFactor, factor);
  const Tensor overflowed = descent.was_well & may_mend;
  descent.state["bad_step"] = select(overflowed, 0, descent.state["bad_step"]);
  descent.report.add("overflowed", convert(overflowed, DType::kF32));

  const Tensor calm = select(overflowed, 0, old["calm_steps"] + 1);
  const Tensor doubles = equal(calm, kStepsToDouble);
  const Tensor kept = select(doubles, minimum(factor * 2, kMostFactor), factor);
  const Tensor decay = word_decay_factor(descent);
  descent.counters["loss_scale"].set(
      {{"factor", select(overflowed, factor * 0.5, kept)},
       {"calm_steps", select(doubles, 0, calm)},
       {"skipped", select(overflowed, skipped + 1, skipped)},
       {"missed_decay", select(overflowed, missed * decay, missed)}});
}

}  // namespace

Transform unscale_gradient(const TrainOptions& /*options*/, DType precision) {
  if (precision != DType::kF16) return {};
  const auto scale_loss = [](const Tensor& loss, const Named<Named<Tensor>>& counters) {
    return loss * counters["loss_scale"]["factor"];
  };
  const auto apply = [](Descent& descent) {
    descent.scale = descent.scale / descent.counters["loss_scale"]["factor"];
    descent.skipped = descent.counters["loss_scale"]["skipped"];
  };
  return {.scale_loss = scale_loss, .apply = apply};
}

Transform adapt_loss_scale(const TrainOptions& /*options*/, DType precision) {
  if (precision != DType::kF16) return {};
  const Named<float> start{
      {"factor", 0x1p15F}, {"calm_steps", 0}, {"skipped", 0}, {"missed_decay", 1}};
  return {.counters = {{"loss_scale", start}}, .apply = adapt_factor};
}

}  // namespace octavo
