#include "text/tokenizer_files.h"

#include "base/error.h"
#include "base/privacy.h"
#include "text/new_tokens.h"
#include "text/plain_tokenizers.h"

namespace octavo {
namespace {

bool is_bertweet(const TokenizerFiles& files) {
  return files.contains("vocab.txt") && files.contains("bpe.codes");
}

bool has_roberta_files(const TokenizerFiles& files) {
  return files.contains("vocab.json") && files.contains("merges.txt");
}

TokenizerParts read_parts(const TokenizerFiles& files, const Document& settings) {
  if (is_bertweet(files)) return read_bertweet(files, settings);
  if (files.contains("tokenizer.json")) {
    return read_tokenizer_json(files.at("tokenizer.json"), /*keeps_scores=*/is_deberta(settings));
  }
  if (files.contains("spm.model")) return read_deberta(files, settings);
  if (has_roberta_files(files)) return read_roberta(files, settings);
  if (files.contains("vocab.txt")) return read_bert(files, settings);
  throw InputError(
      "the tokenizer has no tokenizer.json, and Octavo does not read sentencepiece.bpe.model\n"
      "load it with transformers' AutoTokenizer, and call save_pretrained on the model's folder");
}

[[noreturn]] void refuse_damaged(const TokenizerFiles& files, const std::exception& cause) {
  throw InputError("the tokenizer's files in {} are damaged: {}\nfetch or save them again",
                   files.begin()->second.parent_path().string(), cause.what());
}

}  // namespace

bool has_vocabulary(const TokenizerFiles& files) {
  return files.contains("tokenizer.json") || files.contains("vocab.txt") ||
         has_roberta_files(files) || files.contains("spm.model") ||
         files.contains("sentencepiece.bpe.model");
}

Tokenizer load_tokenizer(const TokenizerFiles& files, const TokenizerOptions& options) try {
  if (options.normalize_tweets.value_or(false) && !is_bertweet(files)) {
    throw InputError(
        "--normalize-tweets needs BERTweet's tokenizer, and this model has another\n"
        "leave the flag out, or choose a model such as vinai/bertweet-base");
  }
  Document settings = read_settings(files);
  if (options.normalize_tweets) settings["normalization"] = *options.normalize_tweets;
  if (options.is_version_1) {
    if (is_deberta(settings)) settings.erase("tokenizer_class");
    settings.erase("truncation_side");
    settings.erase("model_max_length");
    settings["model_input_names"] = {"token_type_ids"};
    if (!files.contains("tokenizer.json")) settings.emplace("do_lower_case", true);
  }
  TokenizerParts parts = read_parts(files, settings);
  apply_settings(settings, parts);
  return with_new_tokens(std::move(parts), options.new_tokens);
} catch (const Document::exception& error) {
  refuse_damaged(files, error);
} catch (const TokenizerDamage& damage) {
  refuse_damaged(files, damage);
}

void save_tokenizer(const Tokenizer& tokenizer, const TokenizerFiles& files, int64_t max_length,
                    Cut cut, const fs::path& folder, bool model_has_types) {
  const TokenizerParts& parts = tokenizer.parts();
  for (const auto& [name, path] : files) write_file(folder / name, MappedFile(path).bytes());
  if (is_bertweet(files)) {
    write_bpe_codes(folder / "bpe.codes", read_merges(files.at("bpe.codes")));
  } else if (!files.contains("tokenizer.json")) {
    write_file(folder / "tokenizer.json", as_tokenizer_json(parts, files).dump() + "\n");
  }

  Document config = read_config(files);
  record_settings(parts, config);
  save_new_tokens(parts, files, folder, config);
  // Without a class, transformers takes that of the model's family, which may not be BERT's.
  // MPNet's is BERT's WordPiece in RoBERTa's template.
  if (std::holds_alternative<WordPiece>(parts.model) && class_of(config).empty()) {
    config["tokenizer_class"] = parts.pair.between.size() == 2 ? "MPNetTokenizer" : "BertTokenizer";
  }
  if (parts.pair.type_change && (!model_has_types || config.contains("model_input_names"))) {
    Document& inputs = config["model_input_names"] = {"input_ids", "attention_mask"};
    if (model_has_types) inputs.insert(inputs.begin() + 1, "token_type_ids");
  }
  config["model_max_length"] = max_length;
  config["truncation_side"] = cut == Cut::kStart ? "left" : "right";
  write_file(folder / kTokenizerConfigFile, without_private_members(config).dump(2) + "\n");
}

}  // namespace octavo
