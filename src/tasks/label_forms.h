// What a column of labels looks like: fractions, lists, or numbers with a decimal comma.
#pragma once

#include "tasks/labels.h"

namespace octavo {

// The rows were read, but their labels give no task to learn.
class UnclearTask : public InputError {
 public:
  using InputError::InputError;
};

// Refuses a column whose cells are structured, but are not lists of a text's labels.
void refuse_other_structures(const Dataset& data);

// '#' joins labels that recur and also stand alone. In "FOOD#PRICES" it is part of one name.
enum class Hashes : uint8_t { kInNames, kUnclear, kJoin };
Hashes role_of_hashes(const Spellings& spellings);

// The same, with each structured list of one as its item.
Spellings with_sole_items(const Spellings& spellings);

// The column and its file, for a message.
std::string label_column(const Dataset& data);

bool is_fraction(const std::string& label);
// Whether they could be the probabilities of one class.
bool is_soft(const Names& distinct);
// A row's label columns, if they are probabilities that add up to 1 but for rounding. The sum of
// those that it gives is exact.
std::optional<std::vector<double>> shares_of_classes(const Dataset& data, int64_t row);
bool is_list(std::string_view label);
// A list that leaves no doubt of being one.
bool is_bracketed(std::string_view label);
// Whether labels such as "2,5" cannot be lists.
bool has_decimal_commas(const Spellings& spellings);

// Among numbers, a word such as NA is no class. Nor is any word among very many scores, nor a rare
// -1 beside classes from 0. Among words, "-" and "nan" are none, unless a single class would be
// left or "+" is another.
Spellings without_missing(Spellings spellings);

}  // namespace octavo
