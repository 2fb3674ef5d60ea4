#include "text/character_map.h"

#include <openssl/evp.h>
#include <utf8proc.h>

#include <array>
#include <cstring>

#include "base/error.h"
#include "text/edits.h"

namespace octavo {
namespace {

// The fields of a unit of the trie. A leaf holds a value, and its top bit matches no label.
constexpr uint32_t kLeaf = 1U << 31;
uint32_t label(uint32_t unit) { return unit & (kLeaf | 0xff); }
bool has_leaf(uint32_t unit) { return (unit & 0x100) != 0; }
uint32_t offset(uint32_t unit) { return (unit >> 10) << ((unit & 0x200) != 0 ? 8 : 0); }

constexpr size_t kLongestReplacement = 256;  // In bytes. NFKC's longest has 33.

[[noreturn]] void report_damage() {
  throw InputError("the tokenizer's character map is damaged\nfetch or save the tokenizer again");
}

CharSpan first_grapheme(CharSpan text) {
  const auto code = [&](size_t i) { return static_cast<int32_t>(text[i].code); };
  size_t size = 1;
  if (text.size() > 1 && (code(0) == '\r' || code(0) >= 0x300 || code(1) >= 0x300)) {
    for (int32_t state = 0; size < text.size(); ++size) {
      if (utf8proc_grapheme_break_stateful(code(size - 1), code(size), &state)) break;
    }
  }
  return text.first(size);
}

// Deleted characters are charged to the edit before them. At the start of a text there is none, so
// all later offsets fall short, as the library's do.
void replace(size_t old_size, std::string_view replacement, Edits& edits) {
  auto left = static_cast<int32_t>(old_size);
  for (; !replacement.empty(); --left) edits.push_back({take_code(replacement), left > 0 ? 0 : 1});
  if (left > 0 && !edits.empty()) edits.back().growth -= left;
}

}  // namespace

CharacterMap::CharacterMap(std::string_view base64) {
  std::string bytes(base64.size(), '\0');
  const int64_t size = EVP_DecodeBlock(reinterpret_cast<uint8_t*>(bytes.data()),
                                       reinterpret_cast<const uint8_t*>(base64.data()),
                                       static_cast<int>(base64.size()));
  uint32_t trie_size = 0;
  if (size >= 4) std::memcpy(&trie_size, bytes.data(), 4);
  if (trie_size < 4 || trie_size > size - 4) report_damage();
  units_.resize(trie_size / 4);
  std::memcpy(units_.data(), &bytes[4], units_.size() * 4);
  replacements_ = bytes.substr(4 + trie_size, size - 4 - trie_size);
}

std::optional<std::string_view> CharacterMap::find(CharSpan text) const {
  // The library looks up no key of more than five bytes.
  std::array<uint8_t, 5 + 4> key{};
  size_t size = 0;
  for (const Char c : text) {
    size += utf8proc_encode_char(static_cast<int32_t>(c.code), &key[size]);
    if (size > 5) return std::nullopt;
  }
  const auto unit = [&](size_t at) { return at < units_.size() ? units_[at] : kLeaf; };
  size_t at = offset(units_[0]);
  for (const uint8_t byte : std::span(key).first(size)) {
    at ^= byte;
    const uint32_t node = unit(at);
    if (byte == 0 || label(node) != byte) break;
    at ^= offset(node);
    if (!has_leaf(node)) continue;
    const size_t value = unit(at) & ~kLeaf;
    if (value >= replacements_.size()) report_damage();
    const std::string_view replacement = &replacements_[value];
    if (replacement.size() > kLongestReplacement || !is_utf8(replacement)) report_damage();
    return replacement;
  }
  return std::nullopt;
}

Chars CharacterMap::operator()(CharSpan text) const {
  Edits edits;
  edits.reserve(text.size());
  const auto replace_whole = [&](CharSpan part) {
    const auto replacement = find(part);
    if (replacement) replace(part.size(), *replacement, edits);
    return replacement.has_value();
  };
  for (CharSpan rest = text; !rest.empty();) {
    const CharSpan grapheme = first_grapheme(rest);
    rest = rest.subspan(grapheme.size());
    if (grapheme.size() > 1 && replace_whole(grapheme)) continue;
    for (const Char& c : grapheme) {
      if (!replace_whole({&c, 1})) edits.push_back({c.code});
    }
  }
  return apply_edits(edits, text);
}

}  // namespace octavo
