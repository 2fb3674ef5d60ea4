#include "job/weight_rules.h"

#include <cmath>

#include "base/strings.h"
#include "job/schedule.h"
#include "models/adapters.h"
#include "models/model.h"
#include "models/module_head.h"

namespace octavo {
namespace {

void check_freeze(int64_t frozen, const ModelConfig& config) {
  const int64_t layers = std::ssize(config.layers);
  if (frozen > layers) {
    throw InputError(
        "--freeze {0} is more than the model's {1}\npass --freeze {2} to train the head alone",
        frozen, counted(layers, "layer"), layers);
  }
  if (config.shares_layers && frozen > 0 && frozen < layers) {
    throw InputError(
        "--freeze {} cannot part this model's layers, which share their weights\n"
        "pass --freeze 0 for the embeddings, or --freeze {} to train the head alone",
        frozen, layers);
  }
}

void check_reinit(const Settings& settings, const ModelConfig& config,
                  const Parameters& parameters) {
  const int64_t count = settings.reinit_layers, layers = std::ssize(config.layers);
  if (count > layers) {
    throw InputError("--reinit-layers {} is more than the model's {}\npass 1 or 2, as is usual",
                     count, counted(layers, "layer"));
  }
  if (config.shares_layers && count > 0 && count < layers) {
    throw InputError(
        "--reinit-layers {} cannot part this model's layers, which share their weights\nleave it "
        "out",
        count);
  }
  for (const auto& [name, weight] : parameters) {
    if (!weight.rule.is_frozen || !config.is_in_top_layers(weight, count)) continue;
    const bool is_asked = settings.freeze >= weight.level;
    throw InputError(
        "--reinit-layers {} would draw weights that {} keeps from learning\nleave one of them out",
        count,
        config.adapters ? "--lora"
        : is_asked      ? "--freeze"
                        : "the module");
  }
}

// The head's rate over the run's.
double head_scale(const Settings& settings, const ModelConfig& config) {
  if (!settings.head_learning_rate) return 1;
  if (config.head.kind == HeadKind::kEmbedding) {
    throw InputError(
        "--head-learning-rate does not apply to the task embed, which has no head\nleave it out");
  }
  if (settings.learning_rate == 0) {
    throw InputError(
        "--head-learning-rate needs a --learning-rate above 0\nto train the head alone, pass "
        "--freeze {}",
        config.layers.size());
  }
  return *settings.head_learning_rate / peak_rate(settings, config);
}

// Each level below the head learns at --layer-decay times the rate of the one above. As in Trainer,
// all decay but the biases and the norms.
WeightRule rule_of(const WeightSpec& spec, const ModelConfig& config, const Settings& settings,
                   double of_head) {
  const int64_t depth = std::ssize(config.layers) + 1 - spec.level;
  const double scale = depth == 0 ? of_head : std::pow(settings.layer_decay, depth);
  const WeightRule usual{.is_frozen = settings.freeze >= spec.level ||
                                      (config.adapters && !is_trained_by_lora(spec, config)),
                         .decays = spec.is_matrix() && spec.role != WeightSpec::Role::kBias,
                         .rate_scale = static_cast<float>(scale)};
  return config.head.module ? config.head.module->rule_of(spec, usual) : usual;
}

}  // namespace

Adapters adapters_for(const Settings& settings, const ModelConfig& config) {
  if (settings.lora == 0) return {};
  if (settings.lora > config.width) {
    throw InputError("--lora {} is more than the model's width of {}\npass a rank such as 8 or 16",
                     settings.lora, config.width);
  }
  Names targets;
  for (const std::string& list : settings.lora_targets) {
    targets = concat({targets, split_at(list, ", ")});
  }
  return {.rank = settings.lora,
          .alpha = settings.lora_alpha.value_or(2 * settings.lora),
          .dropout = static_cast<float>(settings.lora_dropout),
          .parts = adapted_parts(config, targets)};
}

Parameters parameters_for(const Settings& settings, const ModelConfig& config) {
  check_freeze(settings.freeze.value_or(0), config);
  const double of_head = head_scale(settings, config);
  Parameters parameters = parameters_of(
      config, [&](const WeightSpec& spec) { return rule_of(spec, config, settings, of_head); });
  check_reinit(settings, config, parameters);
  return parameters;
}

}  // namespace octavo
