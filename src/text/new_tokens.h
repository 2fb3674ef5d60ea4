// Tokens that the user adds, as transformers' add_tokens does.
#pragma once

#include "text/tokenizer_config.h"

namespace octavo {

// One more than the highest id that the tokenizer's files have.
int32_t first_new_id(const TokenizerParts& parts);

// Each takes the next free id, unless the vocabulary has it as a piece. Either way it is then
// matched whole, even within a word. One that has been added before stays as it is.
Tokenizer with_new_tokens(TokenizerParts parts, const std::vector<std::string>& tokens);

// Adds them to the copies of `files` in `folder`, and to the config that is to be written there.
void save_new_tokens(const TokenizerParts& parts, const TokenizerFiles& files,
                     const fs::path& folder, Document& config);

}  // namespace octavo
