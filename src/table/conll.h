// CoNLL's formats: a word on each line with its tags beside it, and a blank line after a sentence.
#pragma once

#include "table/records.h"

namespace octavo {

struct ConllLayout {
  char separator = ' ';      // A space stands for any run of spaces and tabs.
  bool has_quoting = false;  // As a spreadsheet saves such a file.
  bool has_header = false;   // Such as "token tag".
  bool is_numbered = false;  // The first field counts a sentence's words.
  size_t fields = 0;
  std::optional<size_t> tag;  // The field that is most likely wanted.

  size_t word() const { return is_numbered ? 1 : 0; }
};

// Looks at the start of `text`, and skips none of it. Nothing, unless it is such a file.
std::optional<ConllLayout> conll_layout(const TextStream& text, std::string_view extension);

// Each record is a sentence, with the lists `tokens`, `tags`, and for any other field one named as
// `column3` is. Its number is that of its first line, or of the line that spoils it.
void read_conll(TextStream& text, const ConllLayout& layout, const RecordVisitor& visitor);

}  // namespace octavo
