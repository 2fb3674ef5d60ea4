// Tells a header from an example, by the rows below it.
#pragma once

#include <span>

#include "table/row.h"
#include "table/usual_names.h"

namespace octavo {

enum class FirstRow {
  kExample,
  kHeader,
  kLikelyHeader,  // There is no sign either way.
  kUnclear,       // There are good signs of both.
};

// The rows `below` have as many fields as `first`. `expected` adds to the usual names.
FirstRow judge_first_row(const Fields& first, std::span<const Fields> below, const Names& expected);

// A sentence or a number, which the name of a column seldom is.
bool looks_like_value(const std::string& field);

// Whether one of the row's fields is found again in its column.
bool recurs(const Fields& row, std::span<const Fields> below);

// Whether some column holds only numbers, or a few values many times over.
bool has_column_of_labels(std::span<const Fields> rows);

}  // namespace octavo
