#include "models/pretrained.h"

#include <algorithm>

#include "models/module_head.h"
#include "models/peft.h"

namespace octavo {
namespace {

bool is_export_of_version_1(const Json& config, const ModelFiles& files) {
  return config.contains("octavo") && !config["octavo"].contains("files") &&
         files.config().filename() != kAdaptedConfigFile;
}

// An adapter that has no config of its own takes its base model's.
Json read_config(const ModelFiles& files) {
  const fs::path file = files.config();
  if (file == files.folder() / file.filename()) return read_json(file);
  return with_peft_head(read_json(file), files.folder() / kAdapterConfigFile);
}

ModelConfig with_module(ModelConfig config, const Json& json, const ModelFiles& files) {
  // The mark alone is left in an encoder that transformers has loaded and saved again.
  const auto path = json.contains(kModuleMark) ? files.find(kModuleFile) : std::nullopt;
  if (!path) return config;
  try {
    config.head.module = std::make_shared<ModuleHead>(read_json(*path), config);
  } catch (const Damage& damage) {
    throw InputError(
        "{} cannot be read: {}\ncopy the model again, or install the release that wrote it",
        path->string(), damage.what());
  }
  return config;
}

}  // namespace

Pretrained::Pretrained(const std::string& name, const TokenizerOptions& options,
                       const Events& events)
    : files(name, events),
      config_json(read_config(files)),
      config(with_module(parse_config(config_json, name), config_json, files)),
      tokenizer_files(files.tokenizer()),
      tokenizer_options{options.normalize_tweets,
                        options.is_version_1 || is_export_of_version_1(config_json, files),
                        options.new_tokens},
      tokenizer(load_tokenizer(tokenizer_files, tokenizer_options)) {
  for (const AddedToken& token : tokenizer.parts().added) {
    if (token.is_new && token.id >= config.vocabulary) {
      config_json["vocab_size"] = config.vocabulary = token.id + 1;
    }
    const bool is_mask = token.content == "[MASK]" || token.content == "<mask>";
    if (is_mask && token.id < config.vocabulary) config.mask_id = token.id;
  }
}

int64_t Pretrained::max_length(std::optional<int64_t> wanted, int64_t usual, bool is_pair) const {
  const int64_t length = wanted.value_or(
      std::min({config.longest(), usual, tokenizer.parts().longest.value_or(usual)}));
  if (length > config.longest()) {
    throw InputError(
        "--max-length {0} is past the limit of {1}, which has {2} positions for tokens\n"
        "pass --max-length {2} or less",
        length, files.name(), config.longest());
  }
  const int64_t least = tokenizer.overhead(is_pair) + (is_pair ? 2 : 1);
  if (length < least) {
    throw InputError("--max-length {} leaves no room for text\npass --max-length {} or more",
                     length, least);
  }
  return length;
}

}  // namespace octavo
