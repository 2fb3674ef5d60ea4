// Works out how a file of separated values was written.
#pragma once

#include <span>

#include "table/csv.h"
#include "table/read_options.h"
#include "table/row.h"
#include "table/usual_names.h"

namespace octavo {

// From the file's first rows. The separator is the one with which they have known names, or else
// agree best on a number of fields. Titles and comments may stand above the header.
Dialect sniff_dialect(const Input& input, const ReadOptions& options);

// ---- Quotes that enclose a field, and quotes that are part of its text

// Whether only the whole file can tell if its quotes are text: many TSV files, and many lists of
// one text a line, never quote.
bool may_have_literal_quotes(const Dialect& dialect, const ReadOptions& options);

// Reads up to `most_rows` both ways. Nothing if each way has signs for it.
std::optional<bool> has_quoting(const Input& input, const ReadOptions& options, Dialect dialect,
                                int64_t most_rows);

// Whether two stray quotes have joined the lines between them into one field.
bool swallows_rows(const Row& row, const Dialect& dialect);

// ---- Whether the first row is a header, judging by the rows below it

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
