// Tokens such as [SEP] that are matched whole, before the text around them is split.
#pragma once

#include <functional>

#include "text/vocabulary.h"

namespace octavo {

struct AddedToken {
  int32_t id = 0;
  std::string content;
  bool normalized = false;   // Matched after normalisation, not before.
  bool single_word = false;  // Never matched inside a word.
  bool lstrip = false;       // Takes in the white space on its left.
  bool rstrip = false;
  bool is_new = false;  // The tokenizer's files lack it.
};

class AddedTokens {
 public:
  // Each token's content is in the form in which it will be met.
  explicit AddedTokens(std::vector<AddedToken> tokens = {});

  // Hands over each match, leftmost and longest first, and the text between matches, all in order.
  void split(CharSpan text, const std::function<void(int32_t id, CharSpan)>& on_match,
             const std::function<void(CharSpan)>& on_rest) const;

 private:
  std::vector<AddedToken> tokens_;
  Vocabulary indices_;
};

}  // namespace octavo
