// A model as it was published or exported: its configuration and its tokenizer.
#pragma once

#include "hub/model_files.h"
#include "models/config.h"

namespace octavo {

// Everything but the weights, which are the slow part to fetch.
struct Pretrained {
  Pretrained(const std::string& name, const TokenizerOptions& options, const Events& events);

  // `wanted`, checked against what the model can take. By default what its positions and its
  // tokenizer allow, up to `usual`.
  int64_t max_length(std::optional<int64_t> wanted, int64_t usual, bool is_pair) const;

  ModelFiles files;
  Json config_json;
  ModelConfig config;
  TokenizerFiles tokenizer_files;
  TokenizerOptions tokenizer_options;
  Tokenizer tokenizer;
  // The rows of the word table in the weights' files. `config` has room for new tokens too.
  int64_t stored_vocabulary = config.vocabulary;
};

}  // namespace octavo
