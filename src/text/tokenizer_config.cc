#include "text/tokenizer_config.h"

#include <algorithm>

#include "base/json.h"

namespace octavo {
namespace {

// The class that takes tokenizer.json as it is. transformers 5 calls it TokenizersBackend too.
constexpr const char* kGenericClass = "PreTrainedTokenizerFast";

bool is_generic(const Document& settings) {
  return class_of(settings) == kGenericClass || class_of(settings) == "TokenizersBackend";
}

template <class Step, class Variant>
bool is_only(const std::vector<Variant>& steps) {
  return steps.size() == 1 && std::holds_alternative<Step>(steps[0]);
}

// A class of transformers 5 takes little more than the vocabulary from tokenizer.json, and builds
// its family's usual steps from the config. This is the family whose steps `parts` has, if any.
// Any Unigram but DeBERTa's is in none: we read its scores as the library does, unlike its class.
enum class Family { kOther, kBert, kRoberta, kBertweet, kDeberta };

Family family_of(const TokenizerParts& parts, const Document& settings) {
  if (is_generic(settings)) return Family::kOther;
  if (std::holds_alternative<Unigram>(parts.model) && is_deberta(settings)) return Family::kDeberta;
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

// Of the steps that `parts` has, they keep only the character map.
void use_deberta_steps(const Document& settings, TokenizerParts& parts) {
  if (member<bool>(settings, "split_by_punct") == true) refuse_tokenizer("split_by_punct", "true");
  std::vector<Normalizer>& steps = parts.normalizers;
  std::erase_if(steps,
                [](const Normalizer& step) { return !std::holds_alternative<CharacterMap>(step); });
  if (steps.empty()) {
    steps = {SqueezeSpaces{.takes_any_space = true}, Nfc(), StripSpaces{.right = true}};
  } else {
    steps.insert(steps.end(), {StripSpaces{.right = true}, SqueezeSpaces()});
  }
  if (member<bool>(settings, "do_lower_case") == true) steps.insert(steps.begin(), Lowercase());
  const bool always = member<bool>(settings, "add_prefix_space").value_or(true);
  parts.splitters = {
      Metaspace{.prepend = always ? Metaspace::Prepend::kAlways : Metaspace::Prepend::kFirst}};
}

// The generic class has no usual special tokens, and hands on type ids only if it is told to.
void record_generic(const TokenizerParts& parts, Document& config) {
  config["tokenizer_class"] = kGenericClass;
  for (const SpecialRoles& roles : {kBertRoles, kRobertaRoles}) {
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

}  // namespace

Document read_document(const TokenizerFiles& files, const std::string& name) {
  if (!files.contains(name)) return Document::object();
  return read_object(files.at(name));
}

Document read_config(const TokenizerFiles& files) {
  Document config = read_document(files, kTokenizerConfigFile);
  if (files.contains("spm.model") && class_of(config).empty()) {
    config["tokenizer_class"] = kDebertaClass;
  }
  return config;
}

Document read_settings(const TokenizerFiles& files) {
  Document settings = read_config(files);
  if (!settings.contains("added_tokens_decoder")) {
    settings.update(read_document(files, "special_tokens_map.json"));
  }
  return settings;
}

std::string class_of(const Document& settings) {
  return member<std::string>(settings, "tokenizer_class").value_or("");
}

void apply_settings(const Document& settings, TokenizerParts& parts) {
  const auto setting = [&](const char* name) { return member<bool>(settings, name); };
  const Family family = family_of(parts, settings);
  const auto prefix = setting("add_prefix_space");
  if (member<std::string>(settings, "truncation_side") == "left") parts.cut = Cut::kStart;
  // transformers writes 1e30 where there is no limit.
  if (const auto longest = member<double>(settings, "model_max_length");
      longest > 0 && longest < 1e9) {
    parts.longest = static_cast<int64_t>(*longest);
  }
  const auto inputs = member<std::vector<std::string>>(settings, "model_input_names");
  if (inputs ? std::ranges::count(*inputs, "token_type_ids") == 0 : is_generic(settings)) {
    parts.pair.type_change.reset();
  }
  if (family == Family::kBert) {
    auto& bert = std::get<BertNormalizer>(parts.normalizers[0]);
    if (const auto lower = setting("do_lower_case")) bert.lowercase = bert.strip_accents = *lower;
    bert.strip_accents = setting("strip_accents").value_or(bert.strip_accents);
    bert.isolate_cjk = setting("tokenize_chinese_chars").value_or(bert.isolate_cjk);
  } else if (family == Family::kRoberta && (prefix || setting("trim_offsets"))) {
    bool& adds = std::get<ByteLevel>(parts.splitters[0]).add_prefix_space;
    adds = prefix.value_or(adds);
    parts.trim = trim_for(setting("trim_offsets").value_or(parts.trim != Trim::kNone), adds);
  } else if (family == Family::kDeberta) {
    use_deberta_steps(settings, parts);
  }
}

void record_settings(const TokenizerParts& parts, Document& config) {
  switch (family_of(parts, config)) {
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
    case Family::kDeberta: break;
    case Family::kOther: record_generic(parts, config);
  }
}

}  // namespace octavo
