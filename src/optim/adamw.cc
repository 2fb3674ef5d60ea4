// AdamW (Loshchilov and Hutter, 2019), as PyTorch does it.
#include <cmath>

#include "graph/fused_update.h"
#include "graph/ops.h"
#include "optim/update.h"

namespace octavo {
namespace {

void apply_adamw(const AdamConstants& constants, Descent& descent) {
  Tensor step_size = descent.inputs["step_size"];
  Tensor square_correction = descent.inputs["square_correction"];
  if (descent.skipped) {  // The corrections count the updates, and not the steps.
    const Tensor updates = convert(descent.inputs["step"], DType::kF32) - descent.skipped;
    step_size = descent.inputs["learning_rate"] / -expm1(updates * std::log(constants.beta1));
    square_correction = rsqrt(-expm1(updates * std::log(constants.beta2)));
  }
  for (const auto& [block, rule] : descent.rules) {
    Tensor& weight = descent.at("weights", block);
    Tensor &mean = descent.at("means", block), &square = descent.at("squares", block);
    const AdamWeight next =
        adamw_update({weight, mean, square}, descent.gradients.blocks[block],
                     {descent.is_applied, descent.scale, decay_factor(descent, rule),
                      step_size * rule.rate_scale, square_correction},
                     constants);
    weight = next.weight;
    mean = next.mean;
    square = next.square;
  }
}

}  // namespace

Transform adamw(const TrainOptions& options, DType /*precision*/) {
  const AdamConstants constants{options.adam_beta1, options.adam_beta2, options.adam_epsilon};
  const auto inputs = [constants, decay = options.weight_decay](const StepFacts& step) {
    const int64_t updates = step.number - step.skipped;
    return Named<Array>{
        {"decay_rate", float_input(step.learning_rate * decay)},
        {"step_size", float_input(step.learning_rate / (1 - std::pow(constants.beta1, updates)))},
        {"square_correction", float_input(1 / std::sqrt(1 - std::pow(constants.beta2, updates)))},
        {"learning_rate", float_input(step.learning_rate)}};
  };
  return {.lists = {"means", "squares"},
          .inputs = inputs,
          .apply = std::bind_front(apply_adamw, constants)};
}

Tensor decay_factor(const Descent& descent, const WeightRule& rule) {
  return rule.decays ? 1 - descent.inputs["decay_rate"] * rule.rate_scale : full({}, 1);
}

Tensor word_decay_factor(const Descent& descent) {
  // The table is the first block, if it is trained at all.
  return decay_factor(descent, descent.rules.begin()->second);
}

float decay_factor(const StepFacts& step, const TrainOptions& options, const WeightRule& rule) {
  const auto rate = static_cast<float>(step.learning_rate * options.weight_decay);
  return rule.decays ? 1 - rate * rule.rate_scale : 1;
}

}  // namespace octavo
