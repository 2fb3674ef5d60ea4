// What a column of labels looks like: fractions, lists, or numbers with a decimal comma.
#pragma once

#include "tasks/labels.h"

namespace octavo {

// The rows were read, but their labels give no task to learn.
class UnclearTask : public InputError {
 public:
  using InputError::InputError;
};

// The column and its file, for a message.
std::string label_column(const Dataset& data);

bool is_fraction(const std::string& label);
// Whether they could be the probabilities of one class.
bool is_soft(const Names& distinct);
bool is_list(std::string_view label);
// Whether labels such as "2,5" cannot be lists.
bool has_decimal_commas(const Spellings& spellings);

// Among numbers, a word such as NA is no class. Nor is any word among very many scores.
Spellings without_missing(Spellings spellings);

}  // namespace octavo
