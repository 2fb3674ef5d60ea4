#include "text/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "base/error.h"

namespace octavo {
namespace {

// Removes the first code point from `text` and returns it, or a negative number if it is invalid.
int32_t try_take_code(std::string_view& text) {
  int32_t code = static_cast<unsigned char>(text[0]);
  const auto length = code < 0x80 ? 1
                                  : utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()),
                                                     std::ssize(text), &code);
  if (length < 0) return -1;
  text.remove_prefix(length);
  return code;
}

bool in_categories(char32_t code, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(static_cast<int32_t>(code));
  return category >= first && category <= last;
}

}  // namespace

bool is_utf8(std::string_view bytes) {
  while (!bytes.empty()) {
    if (try_take_code(bytes) < 0) return false;
  }
  return true;
}

char32_t take_code(std::string_view& text) {
  const int32_t code = try_take_code(text);
  if (code < 0) throw InputError("a text is not valid UTF-8\nsave it as UTF-8");
  return code;
}

Chars decode(std::string_view text) {
  Chars chars(text.size());
  int32_t count = 0;
  for (; !text.empty(); ++count) chars[count] = {take_code(text), count, count + 1};
  chars.resize(count);
  return chars;
}

void append_utf8(char32_t code, std::string& text) {
  std::array<uint8_t, 4> bytes{};
  const auto length = utf8proc_encode_char(static_cast<int32_t>(code), bytes.data());
  text.append(reinterpret_cast<const char*>(bytes.data()), length);
}

bool starts_with(CharSpan text, std::u32string_view prefix) {
  return text.size() >= prefix.size() &&
         std::ranges::equal(text.first(prefix.size()), prefix, {}, &Char::code);
}

CharSpan strip_start(CharSpan text) {
  while (!text.empty() && is_space(text.front().code)) text = text.subspan(1);
  return text;
}

CharSpan strip_end(CharSpan text) {
  while (!text.empty() && is_space(text.back().code)) text = text.first(text.size() - 1);
  return text;
}

bool is_space(char32_t code) {
  if (code < 0x80) return code == ' ' || (code >= '\t' && code <= '\r');
  return code == 0x85 || in_categories(code, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool is_python_space(char32_t code) { return is_space(code) || (code >= 0x1c && code <= 0x1f); }

bool is_letter(char32_t code) {
  if (code < 0x80) return (code | 0x20) >= 'a' && (code | 0x20) <= 'z';
  return in_categories(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO);
}

bool is_numeral(char32_t code) {
  return in_categories(code, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
}

bool is_word_character(char32_t code) {
  return in_categories(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_NL) ||
         in_categories(code, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PC);
}

bool is_punctuation(char32_t code) {
  if (code >= 0x80) return in_categories(code, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO);
  return (code >= '!' && code <= '/') || (code >= ':' && code <= '@') ||
         (code >= '[' && code <= '`') || (code >= '{' && code <= '~');
}

std::string excerpt(CharSpan text, int32_t begin, int32_t end) {
  std::string part;
  for (const Char c : text.subspan(begin, end - begin)) append_utf8(c.code, part);
  return part;
}

}  // namespace octavo
