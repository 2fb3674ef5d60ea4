#include "export/parcel.h"

#include <algorithm>

#include "base/folder.h"
#include "base/privacy.h"
#include "export/model_graph.h"
#include "export/out_folder.h"
#include "job/export_record.h"
#include "models/module_head.h"
#include "models/sentence_modules.h"

namespace octavo {
namespace {

// What a model of any kind may have beside its weights.
Names companion_files() {
  return concat({{kConfigFile, kCardFile, "LICENSE", kModuleFile},
                 SentenceModules::files(),
                 Names(std::begin(kTokenizerFileNames), std::end(kTokenizerFileNames))});
}

Names adapter_files() {
  return {kAdapterConfigFile, kAdaptedConfigFile, kAdapterWeightsFile, kAdapterTorchFile};
}

Names graph_files() { return {kGraphFile, onnx::second_file(kGraphFile)}; }

// It reads the model, so that one that would not load is refused.
Names weight_files(const fs::path& folder, const Events& events) {
  const Pretrained model(folder, {}, events);
  SentenceModules::read(model);  // Any other module would have files that stay behind.
  if (const auto change = change_since_export(model)) events.note(*change);
  Names names;
  for (const fs::path& file : model.files.weights().tensors) names.push_back(file.filename());
  const bool is_safetensors = names[0].ends_with(".safetensors");
  const std::string whole = is_safetensors ? kWeightsFile : kTorchWeightsFile;
  if (names[0] != whole) names.push_back(whole + ".index.json");
  return names;
}

// Of the others, a vocabulary may hold any text at all.
bool is_checked_for_privacy(const std::string& name) {
  return name.ends_with("config.json") || name.starts_with("config") || name == kCardFile ||
         name == kModuleFile || name == kSentenceModulesFile;
}

Names labels_of(const fs::path& folder) {
  Names labels;
  for (const char* file : {kConfigFile, kAdaptedConfigFile}) {
    const Json names = member<Json>(read_json_or_null(folder / file), "id2label").value_or(Json());
    for (const Json& name : names) labels.push_back(to_line(name));
  }
  return labels;
}

std::string public_base(const fs::path& folder, const std::string& given) {
  const Json stored =
      member<Json>(read_json(folder / kAdapterConfigFile), kAdapterBase).value_or("");
  std::string name = given.empty() && stored.is_string() ? stored.get<std::string>() : given;
  if (is_hub_name(name) && !(given.empty() && fs::exists(name))) return name;
  if (!given.empty()) {
    throw InputError("--base-model {} is not a name on the Hub\ngive it as OWNER/NAME",
                     quote(name));
  }
  throw InputError(
      "the adapter in {} is for a local model, which others cannot load\n"
      "pass that model's name on the Hub as --base-model, or push the run's merged model",
      folder.string());
}

// It has the text of the merged model's card, if that lies beside it as Octavo wrote it.
std::string adapter_card(const fs::path& folder, const std::string& base) {
  const fs::path merged = folder / ".." / "model";
  const ExportRecord record(merged);
  std::string text = "\n# A LoRA adapter\n";
  if (record.is_its_adapter(folder) && record.vouches_for(merged / kCardFile)) {
    constexpr std::string_view kEndOfHeader = "\n---\n";
    text = MappedFile(merged / kCardFile).bytes();
    text.erase(0, text.find(kEndOfHeader) + kEndOfHeader.size());
  }
  return fmt::format("---\nlibrary_name: peft\nbase_model: {}\n---\n{}", to_line(base), text);
}

// The configs that have paths to lose, without them.
Named<std::string> cleaned_configs(const fs::path& folder, const Names& names,
                                   const std::string& base) {
  Named<Json> configs;
  for (const std::string& name : names) {
    if (name.ends_with("config.json")) {
      configs.add(name, without_private_members(read_json(folder / name)));
    }
  }
  if (!base.empty()) configs[kAdapterConfigFile][kAdapterBase] = base;
  Named<std::string> texts;
  for (const std::string& name : configs.names()) {
    if (configs[name] != read_json(folder / name)) texts.add(name, configs[name].dump(2) + "\n");
  }
  return texts;
}

void refuse_what_is_private(const Parcel& parcel, const Names& labels) {
  for (const auto& [name, path] : parcel.files) {
    if (!is_checked_for_privacy(name)) continue;
    const std::string text =
        parcel.texts.contains(name) ? parcel.texts[name] : std::string(MappedFile(path).bytes());
    if (has_hub_token(text)) {
      throw InputError("{} has a token of the Hub, so nothing was sent\ntake it out of that file",
                       path.string());
    }
    if (const auto local = find_local_path(text, labels)) {
      throw InputError("{} names the local path {}, so nothing was sent\ntake it out of that file",
                       path.string(), quote(*local));
    }
  }
}

}  // namespace

Names weights_names() { return {std::begin(kWeightsFileNames), std::end(kWeightsFileNames)}; }

Names published_names() {
  return concat({companion_files(), adapter_files(), graph_files(), weights_names()});
}

Parcel::Parcel(const fs::path& folder, const std::string& base_model, const Events& events) {
  const auto has = [&](const std::string& name) { return fs::is_regular_file(folder / name); };
  const bool is_adapter = has(kAdapterConfigFile) && !has(kWeightsFile) &&
                          (has(kAdapterWeightsFile) || has(kAdapterTorchFile));
  const bool is_graph = has(kGraphFile) && exported_files(read_json_or_null(folder / kConfigFile));
  if (!is_adapter && !base_model.empty()) {
    throw InputError("--base-model is for an adapter, and {} is a whole model\nleave it out",
                     folder.string());
  }
  Names own = is_adapter ? adapter_files() : graph_files();
  if (!is_adapter && !is_graph) own = weight_files(folder, events);
  for (const std::string& name : concat({own, companion_files()})) {
    if (has(name)) files.add(name, folder / name);
  }
  for (const fs::path& entry : entries_of(folder)) {
    const fs::path name = entry.filename();
    if (!files.contains(name.string()) && !files.contains((name / kConfigFile).string())) {
      left_out.push_back(name);
    }
  }

  const std::string base = is_adapter ? public_base(folder, base_model) : "";
  texts = cleaned_configs(folder, files.names(), base);
  if (is_adapter && !has(kCardFile)) {
    files.add(kCardFile, folder / kCardFile);
    texts.add(kCardFile, adapter_card(folder, base));
  }
  refuse_what_is_private(*this, labels_of(folder));
}

}  // namespace octavo
