// The columns of the forms whose rows are more than a text or a pair with its labels. Private to
// data/. Each function leaves `found` alone and returns false, unless the request asks for its
// form, or leaves that open and the table clearly has it.
#pragma once

#include "data/columns.h"

namespace octavo {

bool find_tagged_words(const Table& table, const ColumnRequest& request, Columns& found);
bool find_choices(const Table& table, const ColumnRequest& request, Columns& found);
// Where labels are not needed, the first text alone will do.
bool find_matches(const Table& table, const ColumnRequest& request, Columns& found);

// A row's choices, without any empty ones at their end.
Names choices_in(const Fields& fields, std::span<const Column> columns);

}  // namespace octavo
