#include "tasks/head.h"

#include "base/strings.h"
#include "models/module_head.h"

namespace octavo {
namespace {

void require_suitable(const ModuleHead& module, const TaskSpec& task) {
  if (!task.info->is_of_whole_texts()) {
    throw InputError(
        "a PyTorch module gives a label or a number for each text, and cannot do the task {}\n"
        "give the encoder's name as the model",
        task.info->name);
  }
  const bool is_one_of_many = task.info->labels_a_row == LabelsARow::kOne && module.outputs() > 1;
  if (module.outputs() != task.outputs() && !(module.outputs() == 1 && task.is_binary())) {
    throw InputError("the module {} gives {}, but the task {} needs {} here{}\n{}", module.name(),
                     counted(module.outputs(), "output"), task.info->name, task.outputs(),
                     task.labels.empty() ? "" : ", for " + quote_some(task.labels),
                     module.outputs() == 1 ? "if the labels are numbers, pass --task regress"
                                           : "change the size of its last layer");
  }
  if (task.info->has_numbers) return;
  using Ending = ModuleHead::Ending;
  const Ending ending = module.ending(/*is_training=*/false);
  if (ending == Ending::kInside) {
    throw InputError(
        "the module {} goes on after its sigmoid or softmax, so its logits are unknown\n"
        "return the logits, or make that function the last",
        module.name());
  }
  if (ending == (is_one_of_many ? Ending::kSigmoid : Ending::kSoftmax)) {
    throw InputError(
        "the module {} ends in a {}, which does not suit the task {}\nreturn the logits",
        module.name(), is_one_of_many ? "sigmoid" : "softmax", task.info->name);
  }
}

void require_masking(const ModelConfig& config) {
  if (config.mask_id && config.ties_words) return;
  throw InputError(
      "this model cannot do the task mlm, since {}\nchoose another, such as "
      "google-bert/bert-base-uncased",
      config.mask_id ? "its tie_word_embeddings is false" : "it has no token [MASK] or <mask>");
}

}  // namespace

std::string foreign_head_warning(const ModelConfig& config) {
  if (config.head.module) {
    return "the head is a PyTorch module's, so transformers can load only this model's encoder; "
           "`octavo predict` reads the whole, and `run.load_into` fills the module";
  }
  if (config.head.custom) {
    return "the head is a custom one, so transformers can load only this model's encoder; the "
           "program that has the head reads the whole";
  }
  return fmt::format(
      "transformers has no {} head with {} pooling, so it can load only this model's encoder; "
      "`octavo predict` reads the whole",
      config.family->class_name, to_string(config.head.pooling));
}

WeightValues folded_into(WeightValues weights, const ModelConfig& config,
                         const Rescaling& rescaling) {
  if (!rescaling) return weights;
  const std::string matrix = config.output_weight("weight"), bias = config.output_weight("bias");
  return [=, weights = std::move(weights)](const std::string& name, const PieceWriter& write) {
    if (name != matrix && name != bias) return weights(name, write);
    weights(name, [&](const Array& array) {
      const std::span<const float> values = array.values<float>();
      const size_t width = values.size() / rescaling.scales.size();
      std::vector<float> folded(values.size());
      for (size_t i = 0; i < values.size(); ++i) {
        folded[i] = static_cast<float>(values[i] * rescaling.scales[i / width] +
                                       (name == bias ? rescaling.offsets[i] : 0));
      }
      write({array.shape().dims, std::move(folded)});
    });
  };
}

ModelConfig with_head(ModelConfig config, const TaskSpec& task, Pooling pooling,
                      const HeadMaker& custom, bool normalises) {
  if (const auto module = config.head.module) {
    require_suitable(*module, task);
    config.head = {.pooling = module->reads_first_alone() ? Pooling::kFirst : Pooling::kMean,
                   .outputs = task.outputs(),
                   .module = module,
                   .positive = task.positive,
                   .gives_numbers = task.info->has_numbers};
    return config;
  }
  if (custom) pooling = Pooling::kMean;
  const HeadKind kind = task.info->head;
  if (kind == HeadKind::kMaskedWords) require_masking(config);
  if (kind == HeadKind::kSpan || kind == HeadKind::kTag || kind == HeadKind::kMaskedWords) {
    pooling = Pooling::kNone;
  }
  if (kind == HeadKind::kChoice) pooling = config.head.pooling;  // The family's own.
  if (kind == HeadKind::kEmbedding && pooling != Pooling::kFirst && pooling != Pooling::kMean) {
    throw InputError("--pooling {} does not apply to the task embed\nchoose cls or mean",
                     to_string(pooling));
  }
  config.head = {pooling, kind == HeadKind::kEmbedding ? config.width : task.outputs(), custom,
                 kind, normalises};
  return config;
}

}  // namespace octavo
