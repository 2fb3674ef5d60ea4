// What tokenizer_config.json says of a tokenizer, as transformers reads and writes it.
#pragma once

#include "text/tokenizer_files.h"
#include "text/tokenizer_json.h"

namespace octavo {

constexpr const char* kTokenizerConfigFile = "tokenizer_config.json";
constexpr const char* kDebertaClass = "DebertaV2Tokenizer";

// Each role of a special token, and the usual content.
using SpecialRoles = std::map<std::string, std::string>;
inline const SpecialRoles kBertRoles = {{"cls_token", "[CLS]"},
                                        {"sep_token", "[SEP]"},
                                        {"unk_token", "[UNK]"},
                                        {"pad_token", "[PAD]"},
                                        {"mask_token", "[MASK]"}};
inline const SpecialRoles kRobertaRoles = {
    {"bos_token", "<s>"},   {"cls_token", "<s>"},   {"eos_token", "</s>"},   {"sep_token", "</s>"},
    {"unk_token", "<unk>"}, {"pad_token", "<pad>"}, {"mask_token", "<mask>"}};

// An empty object, if there is no such file.
Document read_document(const TokenizerFiles& files, const std::string& name);
// The config. If it names no class and there is an spm.model, the class is DeBERTa's.
Document read_config(const TokenizerFiles& files);
// The config, with the special tokens that older versions kept in a file of their own.
Document read_settings(const TokenizerFiles& files);
std::string class_of(const Document& settings);
inline bool is_deberta(const Document& settings) {
  return class_of(settings).starts_with(kDebertaClass);
}

// As in transformers, the config has the last word on a family's usual steps.
void apply_settings(const Document& settings, TokenizerParts& parts);
// The reverse: makes the config say what `parts` does.
void record_settings(const TokenizerParts& parts, Document& config);

}  // namespace octavo
