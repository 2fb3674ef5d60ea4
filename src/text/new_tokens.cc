#include "text/new_tokens.h"

#include <sstream>

#include "base/strings.h"

namespace octavo {
namespace {

const Vocabulary& vocabulary_of(const PieceModel& model) {
  return std::visit(
      []<class Own>(const Own& own) -> const Vocabulary& {
        if constexpr (std::is_same_v<Own, WordPiece>) {
          return own.vocabulary;
        } else {
          return own.vocabulary();
        }
      },
      model);
}

// Two may differ in case alone, or a normalizer may leave nothing of one.
void require_readable(const Tokenizer& tokenizer, const AddedToken& token) {
  if (std::ranges::count(tokenizer.split(token.content), token.id, &Token::id) > 0) return;
  throw InputError(
      "--add-tokens {} would never be read: the tokenizer drops its characters, or takes it for "
      "another added token\nleave it out",
      quote(token.content));
}

Document entry_of(const AddedToken& token) {
  return {{"content", token.content}, {"normalized", true}, {"single_word", false},
          {"lstrip", false},          {"rstrip", false},    {"special", false}};
}

// Only the list is written anew. A Unigram's scores must keep their very digits, since the
// tokenizers library rounds by those.
std::string with_longer_list(std::string file, std::span<const AddedToken> tokens) {
  constexpr std::string_view kKey = R"("added_tokens")";
  Document list;
  size_t begin = 0, end = 0;
  std::istringstream stream(file);
  while (!list.is_array() && (begin = file.find(kKey, end)) != file.npos) {
    char next = 0;
    if (stream.seekg(static_cast<int64_t>(begin + kKey.size())) >> next; next == ':') {
      stream >> list;
    }
    end = stream.tellg();
  }
  const bool has_list = list.is_array();
  if (!has_list) list = Document::array();
  for (const AddedToken& token : tokens) list.emplace_back(entry_of(token))["id"] = token.id;
  const std::string member = fmt::format("{}: {}", kKey, list.dump());
  return has_list ? file.replace(begin, end - begin, member)
                  : file.insert(file.rfind('}'), ", " + member);
}

}  // namespace

int32_t first_new_id(const TokenizerParts& parts) {
  int32_t highest = vocabulary_of(parts.model).highest_id();
  for (const AddedToken& token : parts.added) {
    if (!token.is_new) highest = std::max(highest, token.id);
  }
  return highest + 1;
}

Tokenizer with_new_tokens(TokenizerParts parts, const std::vector<std::string>& tokens) {
  int32_t next = tokens.empty() ? 0 : first_new_id(parts);
  for (const std::string& content : tokens) {
    if (!is_utf8(content) || trim(content).empty()) {
      throw InputError("--add-tokens {} is blank, or not UTF-8\nleave it out", quote(content));
    }
    if (std::ranges::count(parts.added, content, &AddedToken::content) > 0) continue;
    const int32_t known = vocabulary_of(parts.model).find(content);
    // BERTweet's tokenizer finds them before it rewrites a text.
    parts.added.push_back({.id = known != kNoId ? known : next++,
                           .content = content,
                           .normalized = !std::holds_alternative<FastBpe>(parts.model),
                           .is_new = true});
  }
  Tokenizer tokenizer(std::move(parts));
  for (const AddedToken& token : tokenizer.parts().added) {
    if (token.is_new) require_readable(tokenizer, token);
  }
  return tokenizer;
}

void save_new_tokens(const TokenizerParts& parts, const TokenizerFiles& files,
                     const fs::path& folder, Document& config) {
  const std::span<const AddedToken> tokens(std::ranges::find_if(parts.added, &AddedToken::is_new),
                                           parts.added.end());
  if (tokens.empty()) return;
  if (files.contains("tokenizer.json")) {
    const std::string text(MappedFile(files.at("tokenizer.json")).bytes());
    write_file(folder / "tokenizer.json", with_longer_list(text, tokens));
  }
  if (config.contains("added_tokens_decoder")) {
    for (const AddedToken& token : tokens) {
      config["added_tokens_decoder"][std::to_string(token.id)] = entry_of(token);
    }
  } else if (!files.contains("tokenizer.json")) {
    // With any mask that no file lists, or transformers would number it after the new ones.
    Document listed = read_document(files, "added_tokens.json");
    for (const AddedToken& token : parts.added) {
      if (token.is_new || vocabulary_of(parts.model).find(token.content) == kNoId) {
        listed[token.content] = token.id;
      }
    }
    write_file(folder / "added_tokens.json", listed.dump(2) + "\n");
  }
}

}  // namespace octavo
