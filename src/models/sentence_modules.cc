#include "models/sentence_modules.h"

#include "base/strings.h"

namespace octavo {
namespace {

constexpr const char* kEncoderFile = "sentence_bert_config.json";
constexpr const char* kPromptsFile = "config_sentence_transformers.json";
constexpr const char* kPoolingFolder = "1_Pooling";

[[noreturn]] void refuse_modules(const Pretrained& model, std::string_view cause) {
  throw InputError(
      "the model {} is not supported for embeddings: {}\nchoose another, such as "
      "sentence-transformers/all-MiniLM-L6-v2",
      model.files.name(), cause);
}

Json settings_in(const Pretrained& model, const std::string& file) {
  const std::optional<fs::path> path = model.files.find(file);
  return path ? read_json(*path) : Json::object();
}

// Version 6 names its mode, and earlier ones have a switch for each.
Pooling read_pooling(const Pretrained& model, const std::string& folder) {
  if (folder.empty() || folder.find_first_of("./\\") != std::string::npos) {
    refuse_modules(model, "its pooling lies in " + quote(folder));
  }
  const Json settings = settings_in(model, folder + "/config.json");
  Names modes;
  for (const auto& entry : settings.items()) {
    const Json& value = entry.value();
    if (entry.key() == "pooling_mode") modes = value.is_array() ? value.get<Names>() : Names{value};
    if (entry.key().starts_with("pooling_mode_") && value == true) {
      modes.push_back(entry.key().substr(13));
    }
  }
  if (modes == Names{"cls"} || modes == Names{"cls_token"}) return Pooling::kFirst;
  if (modes == Names{"mean"} || modes == Names{"mean_tokens"}) return Pooling::kMean;
  refuse_modules(
      model, fmt::format("its pooling is [{}], and Octavo has cls and mean", quote_some(modes)));
}

}  // namespace

Names SentenceModules::files() {
  return {kSentenceModulesFile, kEncoderFile, kPromptsFile, fs::path(kPoolingFolder) / kConfigFile};
}

SentenceModules SentenceModules::read(const Pretrained& model) try {
  const std::optional<fs::path> list = model.files.find(kSentenceModulesFile);
  if (!list) return {};
  const Json modules = parse_json(MappedFile(*list).bytes());
  const auto kind_of = [&](size_t i) {
    const std::string type = modules.at(i).at("type");
    return type.substr(type.rfind('.') + 1);
  };
  const Names expected{"Transformer", "Pooling", "Normalize"};
  for (size_t i = 0; i < std::max<size_t>(2, modules.size()); ++i) {
    if (i >= expected.size() || kind_of(i) != expected[i]) {
      refuse_modules(model, "it has the module " + quote(kind_of(i)));
    }
  }
  const Json encoder = settings_in(model, kEncoderFile);
  if (member<bool>(encoder, "do_lower_case").value_or(false)) {
    refuse_modules(model, fmt::format("its {} sets do_lower_case", kEncoderFile));
  }
  if (member<Json>(settings_in(model, kPromptsFile), "default_prompt_name")) {
    refuse_modules(model, "it puts a prompt before every text");
  }
  const int64_t longest = model.config.longest();
  return {.pooling = read_pooling(model, modules[1].at("path")),
          .normalises = modules.size() > 2,
          .max_length =
              std::min(longest, member<int64_t>(encoder, "max_seq_length")
                                    .value_or(model.tokenizer.parts().longest.value_or(longest)))};
} catch (const Json::exception&) {
  throw InputError(
      "the {} of {} is damaged, or a file that it lists\nfetch or save the model again",
      kSentenceModulesFile, model.files.name());
}

void SentenceModules::write(const fs::path& folder, int64_t width) const {
  Json modules;
  const auto add = [&](const std::string& kind, const char* path) {
    modules.push_back({{"idx", modules.size()},
                       {"name", std::to_string(modules.size())},
                       {"path", path},
                       {"type", "sentence_transformers.models." + kind}});
  };
  add("Transformer", "");
  add("Pooling", kPoolingFolder);
  if (normalises) add("Normalize", "2_Normalize");
  write_json(folder / kSentenceModulesFile, modules);
  write_json(folder / kEncoderFile,
             {{"max_seq_length", max_length.value()}, {"do_lower_case", false}});
  fs::create_directory(folder / kPoolingFolder);
  write_json(folder / kPoolingFolder / "config.json",
             {{"word_embedding_dimension", width},
              {"pooling_mode_cls_token", pooling == Pooling::kFirst},
              {"pooling_mode_mean_tokens", pooling == Pooling::kMean}});
}

}  // namespace octavo
