// The columns of the forms whose rows are more than a text or a pair with its labels. Private to
// data/. Each function leaves `found` alone and returns false, unless the request asks for its
// form, or leaves that open and the table clearly has it.
#pragma once

#include "data/columns.h"

namespace octavo {

bool find_tagged_words(const Table& table, const ColumnRequest& request, Columns& found);

}  // namespace octavo
