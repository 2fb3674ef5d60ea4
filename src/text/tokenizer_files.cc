#include "text/tokenizer_files.h"

#include <algorithm>

#include "base/error.h"
#include "base/json.h"
#include "text/plain_files.h"
#include "text/tokenizer_json.h"

namespace octavo {
namespace {

constexpr const char* kConfig = "tokenizer_config.json";
// The class that takes tokenizer.json as it is. transformers 5 calls it TokenizersBackend too.
constexpr const char* kGenericClass = "PreTrainedTokenizerFast";

// Each role of a special token, and the usual content.
using Roles = std::map<std::string, std::string>;
const Roles kBertRoles = {{"cls_token", "[CLS]"},
                          {"sep_token", "[SEP]"},
                          {"unk_token", "[UNK]"},
                          {"pad_token", "[PAD]"},
                          {"mask_token", "[MASK]"}};
const Roles kRobertaRoles = {
    {"bos_token", "<s>"},   {"cls_token", "<s>"},   {"eos_token", "</s>"},   {"sep_token", "</s>"},
    {"unk_token", "<unk>"}, {"pad_token", "<pad>"}, {"mask_token", "<mask>"}};

Document read_document(const TokenizerFiles& files, const std::string& name) {
  if (!files.contains(name)) return Document::object();
  return read_object(files.at(name));
}

// The config, with the special tokens that older versions kept in a file of their own.
Document read_settings(const TokenizerFiles& files) {
  Document settings = read_document(files, kConfig);
  if (!settings.contains("added_tokens_decoder")) {
    settings.update(read_document(files, "special_tokens_map.json"));
  }
  return settings;
}

std::string class_of(const Document& settings) {
  return member<std::string>(settings, "tokenizer_class").value_or("");
}

bool is_generic(const Document& settings) {
  return class_of(settings) == kGenericClass || class_of(settings) == "TokenizersBackend";
}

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

AddedToken special(const Document& settings, const Roles& roles, const std::string& role) {
  return as_token(member<Document>(settings, role.c_str()).value_or(roles.at(role)));
}

// What a tokenizer.json would list as added, from the least binding source to the most.
std::vector<AddedToken> read_added(const TokenizerFiles& files, const Document& settings,
                                   const Roles& roles, const Vocabulary& vocabulary) {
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

template <class Step, class Variant>
bool is_only(const std::vector<Variant>& steps) {
  return steps.size() == 1 && std::holds_alternative<Step>(steps[0]);
}

// A class of transformers 5 takes little more than the vocabulary from tokenizer.json, and builds
// its family's usual steps from the config. This is the family whose steps `parts` has, if any.
// Unigram is in none, since its classes read the scores with another last bit.
enum class Family { kOther, kBert, kRoberta, kBertweet };

Family family_of(const TokenizerParts& parts) {
  if (std::holds_alternative<FastBpe>(parts.model)) return Family::kBertweet;
  if (std::holds_alternative<WordPiece>(parts.model) &&
      is_only<BertNormalizer>(parts.normalizers) && is_only<SplitAtSpaces>(parts.splitters)) {
    return Family::kBert;
  }
  if (std::holds_alternative<Bpe>(parts.model) && parts.normalizers.empty() &&
      is_only<ByteLevel>(parts.splitters)) {
    return Family::kRoberta;
  }
  return Family::kOther;
}

// As in transformers, the config has the last word on a family's usual steps.
void apply_settings(const Document& settings, TokenizerParts& parts) {
  const auto setting = [&](const char* name) { return member<bool>(settings, name); };
  const Family family = is_generic(settings) ? Family::kOther : family_of(parts);
  const auto prefix = setting("add_prefix_space");
  if (family == Family::kBert) {
    auto& bert = std::get<BertNormalizer>(parts.normalizers[0]);
    if (const auto lower = setting("do_lower_case")) bert.lowercase = bert.strip_accents = *lower;
    bert.strip_accents = setting("strip_accents").value_or(bert.strip_accents);
    bert.isolate_cjk = setting("tokenize_chinese_chars").value_or(bert.isolate_cjk);
  } else if (family == Family::kRoberta && (prefix || setting("trim_offsets"))) {
    bool& adds = std::get<ByteLevel>(parts.splitters[0]).add_prefix_space;
    adds = prefix.value_or(adds);
    parts.trim = trim_for(setting("trim_offsets").value_or(parts.trim != Trim::kNone), adds);
  }
}

// The generic class has no usual special tokens, and hands on type ids only if it is told to.
void record_generic(const TokenizerParts& parts, Document& config) {
  config["tokenizer_class"] = kGenericClass;
  for (const Roles& roles : {kBertRoles, kRobertaRoles}) {
    for (const auto& [role, usual] : roles) {
      if (std::ranges::count(parts.added, usual, &AddedToken::content) > 0) {
        config.emplace(role, usual);
      }
    }
  }
  if (parts.pair.type_change) {
    config.emplace("model_input_names", Document{"input_ids", "token_type_ids", "attention_mask"});
  }
}

void record_settings(const TokenizerParts& parts, Document& config) {
  switch (is_generic(config) ? Family::kOther : family_of(parts)) {
    case Family::kBert: {
      const auto& bert = std::get<BertNormalizer>(parts.normalizers[0]);
      config["do_lower_case"] = bert.lowercase;
      if (bert.strip_accents != bert.lowercase) config["strip_accents"] = bert.strip_accents;
      config["tokenize_chinese_chars"] = bert.isolate_cjk;
      break;
    }
    case Family::kRoberta:
      config["add_prefix_space"] = std::get<ByteLevel>(parts.splitters[0]).add_prefix_space;
      config["trim_offsets"] = parts.trim != Trim::kNone;
      break;
    case Family::kBertweet:
      config["tokenizer_class"] = "BertweetTokenizer";
      config["normalization"] = !parts.normalizers.empty();
      break;
    case Family::kOther: record_generic(parts, config);
  }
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
