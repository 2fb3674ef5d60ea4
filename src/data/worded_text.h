// The words of a text that is tagged. They owe nothing to a tokenizer, so all models agree on them.
#pragma once

#include <optional>

#include "base/json.h"
#include "text/token.h"

namespace octavo {

// The code points [begin, end) of a text.
struct Word {
  int32_t begin = 0, end = 0;
};

// The items of a cell such as ["New", "York"].
std::optional<Names> listed_words(std::string_view cell);
// The cell itself, or the words that it lists with a space between them.
std::string running_text(std::string_view cell);

struct WordedText {
  std::string text;
  std::vector<Word> words;
  bool are_given = false;  // Whether the file has said what the words are.

  // Unless the cell lists its words, or `is_spaced` says that spaces alone part them, each mark of
  // punctuation is a word too. So is each character of a script that is written without spaces.
  WordedText(std::string_view cell, bool is_spaced);

  // For each word, the index of its first token, or -1 if it has none. Words may share a token.
  std::vector<int32_t> first_tokens(const Tokens& tokens) const;
};

// ---- Labels of parts of a text

// Such as [13, 18, "PLACE"], or an object with a `start` and an `end`, at any depth.
bool has_span(const Json& value);

// Whether a column holds a tag for each word. Tags are spelled in a scheme such as BIO, or else
// recur within lists of several lengths.
class TagClues {
 public:
  void add(std::string_view cell);
  bool are_enough() const;

 private:
  int64_t lists_ = 0, in_scheme_ = 0, with_repeats_ = 0;
  std::optional<size_t> length_;
  bool has_other_lengths_ = false;
};

// The items of a list, or the parts between spaces or commas.
Names tags_in(std::string_view cell);

}  // namespace octavo
