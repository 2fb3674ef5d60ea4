#include "text/plain_tokenizers.h"

#include <algorithm>

#include "base/json.h"
#include "text/plain_files.h"

namespace octavo {
namespace {

// Without a tokenizer.json, the class alone says how words are split.
void require_class(const Document& settings, std::initializer_list<std::string> known) {
  const std::string name = class_of(settings);
  const auto matches = [&](const std::string& usual) {
    return name == usual || name == usual + "Fast";
  };
  if (!name.empty() && std::ranges::none_of(known, matches)) refuse_tokenizer("class", name);
}

AddedToken as_token(const Document& entry) {
  return entry.is_string() ? AddedToken{.content = entry} : read_added_token(0, entry);
}

AddedToken special(const Document& settings, const SpecialRoles& roles, const std::string& role) {
  return as_token(member<Document>(settings, role.c_str()).value_or(roles.at(role)));
}

// What a tokenizer.json would list as added, from the least binding source to the most.
std::vector<AddedToken> read_added(const TokenizerFiles& files, const Document& settings,
                                   const SpecialRoles& roles, const Vocabulary& vocabulary) {
  std::vector<AddedToken> specials;
  for (const auto& [role, usual] : roles) specials.push_back(special(settings, roles, role));
  for (const char* list : {"additional_special_tokens", "extra_special_tokens"}) {
    for (const Document& entry : settings.value(list, Document())) {
      specials.push_back(as_token(entry));
    }
  }
  std::vector<AddedToken> added;
  const Document older = read_document(files, "added_tokens.json");
  for (const auto& entry : older.items()) {
    added.push_back({.id = read_id(entry.value()), .content = entry.key(), .normalized = true});
  }
  for (AddedToken& token : specials) {
    token.id = older.value(token.content, vocabulary.find(token.content));
    if (token.id != kNoId) added.push_back(token);
  }
  const Document listed = settings.value("added_tokens_decoder", Document::object());
  for (const auto& entry : listed.items()) {
    const Document id = Document::parse(is_too_deep(entry.key()) ? "" : entry.key());
    added.push_back(read_added_token(read_id(id), entry.value()));
  }
  return added;
}

}  // namespace

TokenizerParts read_bert(const TokenizerFiles& files, const Document& settings) {
  require_class(settings, {"BertTokenizer", "DistilBertTokenizer", "ElectraTokenizer"});
  Vocabulary vocabulary(read_pieces(files.at("vocab.txt")));
  const auto id = [&](const char* role) {
    return vocabulary.at(special(settings, kBertRoles, role).content);
  };
  TokenizerParts parts{.added = read_added(files, settings, kBertRoles, vocabulary),
                       .normalizers = {BertNormalizer()},
                       .splitters = {SplitAtSpaces{.isolate_punctuation = true}}};
  const int32_t unknown = id("unk_token");
  use_bert_templates(id("cls_token"), id("sep_token"), parts);
  parts.model = WordPiece{std::move(vocabulary), unknown};
  return parts;
}

TokenizerParts read_roberta(const TokenizerFiles& files, const Document& settings) {
  require_class(settings, {"RobertaTokenizer"});
  PieceList pieces;
  const Document listed = read_document(files, "vocab.json");
  for (const auto& entry : listed.items()) pieces.add(entry.key(), read_id(entry.value()));
  Vocabulary vocabulary(std::move(pieces));
  const auto id = [&](const char* role) {
    return vocabulary.at(special(settings, kRobertaRoles, role).content);
  };
  TokenizerParts parts{.added = read_added(files, settings, kRobertaRoles, vocabulary),
                       .splitters = {ByteLevel()},
                       .trim = Trim::kAll};
  use_roberta_templates(id("cls_token"), id("sep_token"), parts);
  parts.model = Bpe(std::move(vocabulary), read_merges(files.at("merges.txt")));
  return parts;
}

TokenizerParts read_bertweet(const TokenizerFiles& files, const Document& settings) {
  require_class(settings, {"BertweetTokenizer"});
  const auto content = [&](const char* role) {
    return special(settings, kRobertaRoles, role).content;
  };
  const std::array first{content("bos_token"), content("pad_token"), content("eos_token"),
                         content("unk_token")};
  PieceList pieces = read_counted_pieces(files.at("vocab.txt"), first);
  const AddedToken mask{.id = pieces.size(), .content = content("mask_token")};
  Vocabulary vocabulary(std::move(pieces));

  TokenizerParts parts{.added = read_added(files, settings, kRobertaRoles, vocabulary),
                       .splitters = {BertweetWords()}};
  parts.added.insert(parts.added.begin(), mask);
  for (AddedToken& token : parts.added) token.normalized = false;
  if (member<bool>(settings, "normalization").value_or(false)) {
    parts.normalizers = {TweetNormalizer()};
  }
  const auto id = [&](const char* role) { return vocabulary.at(content(role)); };
  use_roberta_templates(id("cls_token"), id("sep_token"), parts);
  const int32_t unknown = id("unk_token");
  parts.model = FastBpe(std::move(vocabulary), read_merges(files.at("bpe.codes")), unknown);
  return parts;
}

}  // namespace octavo
