#include "models/peft.h"

#include <cmath>
#include <set>

#include "base/strings.h"
#include "hub/model_files.h"
#include "hub/safetensors.h"
#include "models/adapters.h"
#include "models/model.h"

namespace octavo {
namespace {

struct PeftTask {
  HeadKind head;
  std::string_view name, architecture;
};
constexpr PeftTask kPeftTasks[] = {{HeadKind::kText, "SEQ_CLS", "ForSequenceClassification"},
                                   {HeadKind::kTag, "TOKEN_CLS", "ForTokenClassification"},
                                   {HeadKind::kSpan, "QUESTION_ANS", "ForQuestionAnswering"}};

[[noreturn]] void refuse_adapter(const fs::path& folder, std::string_view reason) {
  throw InputError(
      "the adapter in {} is not plain LoRA: {}\n"
      "load it in PEFT, call merge_and_unload and save_pretrained, and give that folder",
      folder.string(), reason);
}

// Each of these changes what the same tensors mean.
void require_plain(const Json& config, const fs::path& folder) {
  const auto refuse = [&](const char* key) {
    refuse_adapter(folder, fmt::format("its {} is {}", key, to_line(config.value(key, Json()))));
  };
  if (config.value("peft_type", Json()) != "LORA") refuse("peft_type");
  for (const char* key : {"use_dora", "fan_in_fan_out", "alpha_pattern", "rank_pattern",
                          "layer_replication", "target_parameters", "alora_invocation_tokens"}) {
    if (const Json value = config.value(key, Json()); !value.empty() && value != false) refuse(key);
  }
  // The others, such as pissa, change the base model too.
  const Json start = config.value("init_lora_weights", Json(true));
  if (!start.is_boolean() && start != "gaussian" && start != "eva" && start != "orthogonal") {
    refuse("init_lora_weights");
  }
}

// Whether PEFT is to load the adapter onto the bare encoder, for lack of a class with its head.
bool is_for_encoder(const ModelConfig& config) {
  return !config.has_standard_head() || config.head.kind == HeadKind::kEmbedding;
}

// The module that has a weight. PEFT takes a classifier whole, even where that has several layers.
std::string module_of(const std::string& weight) {
  return weight.starts_with("classifier.") ? "classifier" : weight.substr(0, weight.rfind('.'));
}

// What follows a layer's number in the name of one of its parts.
std::string within_layer(const std::string& module) {
  const Names words = split_at(module, ".");
  const auto number = std::find_if(words.rbegin(), words.rend(), [](const std::string& word) {
    return parse_number(word).has_value();
  });
  return fmt::to_string(fmt::join(number.base(), words.end(), "."));
}

Json peft_config(const std::string& base, const ModelConfig& config) {
  std::set<std::string> whole;
  for (const WeightSpec& spec : weight_specs(config)) {
    if (!is_adapter(spec) && is_trained_by_lora(spec, config) && !is_for_encoder(config)) {
      whole.insert(module_of(spec.name));
    }
  }
  const auto* task = std::ranges::find(kPeftTasks, config.head.kind, &PeftTask::head);
  Json json{{"peft_type", "LORA"},
            {kAdapterBase, or_null(base)},
            {"task_type", task != std::end(kPeftTasks) ? Json(task->name) : Json()},
            {"r", config.adapters.rank},
            {"lora_alpha", config.adapters.alpha},
            {"lora_dropout", *parse_number(fmt::to_string(config.adapters.dropout))},
            {"target_modules", config.adapters.parts},
            {"modules_to_save", whole.empty() ? Json() : Json(whole)}};
  if (is_for_encoder(config)) json["task_type"] = "FEATURE_EXTRACTION";
  return json;
}

}  // namespace

PeftAdapter read_peft(const fs::path& folder, const StoredTensors& tensors) try {
  const Json config = read_json(folder / kAdapterConfigFile);
  require_plain(config, folder);
  std::set<std::string> parts;
  for (const std::string& name : tensors.names()) {
    if (!name.starts_with(kPeftPrefix)) continue;
    if (is_adapter({name})) {
      parts.insert(within_layer(module_of(module_of(name))));
    } else if (name.find("lora_") != name.npos || name.find("_tokens_") != name.npos) {
      refuse_adapter(folder, "it has the tensor " + quote(name));
    }
  }
  const double rank = config.at("r"), alpha = config.at("lora_alpha");
  if (rank < 1) refuse_adapter(folder, "its r is below 1");
  const double scale =
      alpha / (config.value("use_rslora", Json()) == true ? std::sqrt(rank) : rank);
  const Json ours =
      member<Json>(read_json_or_null(folder / kAdaptedConfigFile), "octavo").value_or(Json());
  return {.scale = scale,
          .flags = fmt::format("--lora {} --lora-alpha {} --lora-targets {}", rank, scale * rank,
                               fmt::join(parts, ",")),
          .base_fingerprint = member<std::string>(ours, kBaseFingerprint).value_or("")};
} catch (const Json::exception&) {
  throw InputError("the config of the adapter in {} is damaged\nfetch or save it again",
                   folder.string());
}

Json with_peft_head(Json base_config, const fs::path& config_file) {
  const Json name = member<Json>(read_json(config_file), "task_type").value_or(Json());
  if (!base_config.is_object()) return base_config;
  base_config.erase("octavo");  // Its thresholds and checksums are those of other weights.
  for (const PeftTask& task : kPeftTasks) {
    if (name == task.name) base_config["architectures"] = {task.architecture};
  }
  return base_config;
}

void write_peft(const fs::path& folder, const std::string& base, const ModelConfig& config,
                const WeightValues& weights) {
  const size_t root = is_for_encoder(config) ? config.family->names.root.size() + 1 : 0;
  Names names;
  std::vector<NamedDims> tensors;
  for (const WeightSpec& spec : weight_specs(config)) {
    if (!is_trained_by_lora(spec, config)) continue;
    names.push_back(spec.name);
    tensors.push_back(
        {kPeftPrefix + spec.name.substr(is_adapter(spec) ? root : 0), spec.stored_dims()});
  }
  write_safetensors(folder / kAdapterWeightsFile, tensors,
                    [&](size_t index, const PieceWriter& write) { weights(names[index], write); });
  write_json(folder / kAdapterConfigFile, peft_config(base, config));
}

}  // namespace octavo
