// Text as code points that remember where they came from, and classes of characters.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace octavo {

struct Char {
  char32_t code;
  // The code points [begin, end) of the user's text that are behind this character.
  int32_t begin;
  int32_t end;

  Char becomes(char32_t other) const { return {other, begin, end}; }
};

using Chars = std::vector<Char>;
using CharSpan = std::span<const Char>;

bool is_utf8(std::string_view bytes);
// Removes the first code point from `text` and returns it. Throws if it is not UTF-8.
char32_t take_code(std::string_view& text);
// Throws if `text` is not UTF-8.
Chars decode(std::string_view text);
void append_utf8(char32_t code, std::string& text);

bool starts_with(CharSpan text, std::u32string_view prefix);
// Without the white space there.
CharSpan strip_start(CharSpan text);
CharSpan strip_end(CharSpan text);

bool is_space(char32_t code);
// What Python's str.isspace() accepts: the above, and the four separators of ASCII.
bool is_python_space(char32_t code);
bool is_letter(char32_t code);
bool is_numeral(char32_t code);
// A letter, mark, digit or connector: what \w matches.
bool is_word_character(char32_t code);
// Unicode's punctuation, and every visible ASCII character that is not a letter or digit.
bool is_punctuation(char32_t code);

// The code points [begin, end) of `text`.
std::string excerpt(CharSpan text, int32_t begin, int32_t end);
inline std::string excerpt(std::string_view text, int32_t begin, int32_t end) {
  return excerpt(decode(text), begin, end);
}

}  // namespace octavo
