// Tells quotes that enclose a field from quotes that are part of its text.
#pragma once

#include "table/csv.h"
#include "table/read_options.h"

namespace octavo {

// Whether only the whole file can tell if its quotes are text: many TSV files, and many lists of
// one text a line, never quote.
bool may_have_literal_quotes(const Dialect& dialect, const ReadOptions& options);

// Reads up to `most_rows` both ways. Nothing if each way has signs for it.
std::optional<bool> has_quoting(const Input& input, const ReadOptions& options, Dialect dialect,
                                int64_t most_rows);

// Whether two stray quotes have joined the lines between them into one field.
bool swallows_rows(const Row& row, const Dialect& dialect);

}  // namespace octavo
