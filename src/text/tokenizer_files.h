// Loads and saves a tokenizer, in the layouts that transformers uses.
#pragma once

#include <map>

#include "base/file.h"
#include "text/tokenizer.h"

namespace octavo {

// Settings and merges come first, so that a download that was cut short never leaves a vocabulary
// without them.
constexpr const char* kTokenizerFileNames[] = {"tokenizer_config.json",
                                               "special_tokens_map.json",
                                               "added_tokens.json",
                                               "bpe.codes",
                                               "merges.txt",
                                               "tokenizer.json",
                                               "vocab.txt",
                                               "vocab.json",
                                               "spm.model",
                                               "sentencepiece.bpe.model"};

// Those of the files above that a model has, by name.
using TokenizerFiles = std::map<std::string, fs::path>;

// Whether there is anything to load. If it is only SentencePiece's file, loading tells the cure.
bool has_vocabulary(const TokenizerFiles& files);

struct TokenizerOptions {
  std::optional<bool> normalize_tweets;  // Overrides what BERTweet's tokenizer was saved with.
  // For a run or an export in version 1 of the format, which was trained without some settings.
  bool is_version_1 = false;
  std::vector<std::string> new_tokens;
};

// The padding and truncation that a tokenizer.json may carry are ignored, as transformers does.
Tokenizer load_tokenizer(const TokenizerFiles& files, const TokenizerOptions& options = {});

// Writes files with which transformers reads and truncates a text just as `tokenizer` does, unless
// that is in its middle.
// It hands on type ids only if the model has an embedding for a second type.
void save_tokenizer(const Tokenizer& tokenizer, const TokenizerFiles& files, int64_t max_length,
                    Cut cut, const fs::path& folder, bool model_has_types);

}  // namespace octavo
