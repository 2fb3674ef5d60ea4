#include "text/tokenizer_files.h"

#include "base/error.h"
#include "text/plain_files.h"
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
  if (files.contains("tokenizer.json")) return read_tokenizer_json(files.at("tokenizer.json"));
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
         has_roberta_files(files) || files.contains("sentencepiece.bpe.model");
}

Tokenizer load_tokenizer(const TokenizerFiles& files, std::optional<bool> normalize_tweets) try {
  if (normalize_tweets.value_or(false) && !is_bertweet(files)) {
    throw InputError(
        "--normalize-tweets needs BERTweet's tokenizer, and this model has another\n"
        "leave the flag out, or choose a model such as vinai/bertweet-base");
  }
  Document settings = read_settings(files);
  if (normalize_tweets) settings["normalization"] = *normalize_tweets;
  TokenizerParts parts = read_parts(files, settings);
  apply_settings(settings, parts);
  return Tokenizer(std::move(parts));
} catch (const Document::exception& error) {
  refuse_damaged(files, error);
} catch (const TokenizerDamage& damage) {
  refuse_damaged(files, damage);
}

void save_tokenizer(const Tokenizer& tokenizer, const TokenizerFiles& files, int64_t max_length,
                    const fs::path& folder) {
  for (const auto& [name, path] : files) write_file(folder / name, MappedFile(path).bytes());
  if (is_bertweet(files)) write_bpe_codes(folder / "bpe.codes", read_merges(files.at("bpe.codes")));

  Document config = read_document(files, kConfig);
  record_settings(tokenizer.parts(), config);
  config["model_max_length"] = max_length;
  config["truncation_side"] = "right";
  write_file(folder / kConfig, config.dump(2) + "\n");
}

}  // namespace octavo
