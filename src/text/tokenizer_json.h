// Reads the tokenizers library's own file. A component that Octavo lacks is refused by name.
#pragma once

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/file.h"
#include "text/tokenizer.h"

namespace octavo {

// Not Json, whose ordered objects take quadratic time to hold a vocabulary.
using Document = nlohmann::json;

// What is wrong with the files, as a clause. Whoever catches it names their folder.
class TokenizerDamage : public Error {
 public:
  using Error::Error;
};

// These throw TokenizerDamage or Document::exception if a file is damaged.
Document read_object(const fs::path& path, const Document::parser_callback_t& filter = nullptr);
int32_t read_id(const Document& number);
// Unless it `keeps_scores`, it changes the last bit of some Unigram scores, as the library does.
TokenizerParts read_tokenizer_json(const fs::path& path, bool keeps_scores);

// The regular expressions that SqueezeSpaces stands for.
constexpr const char* kSpacesPattern = " {2,}";
constexpr const char* kWhiteSpacePattern = R"(\s{2,}|[\n\r\t])";

AddedToken read_added_token(int32_t id, const Document& entry);

// [CLS] A [SEP] B [SEP], and <s> A </s> </s> B </s>.
void use_bert_templates(int32_t cls, int32_t sep, TokenizerParts& parts);
void use_roberta_templates(int32_t cls, int32_t sep, TokenizerParts& parts);

Trim trim_for(bool trim_offsets, bool add_prefix_space);

[[noreturn]] void refuse_tokenizer(std::string_view part, std::string_view type);

}  // namespace octavo
