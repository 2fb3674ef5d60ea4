// What the readers of JSON, CoNLL and fastText have in common.
#pragma once

#include <functional>

#include "base/json.h"
#include "base/strings.h"
#include "table/row.h"
#include "table/text_stream.h"

namespace octavo {

// Gets an object, and its row without fields; or null, and a row with a fault. Returns false to
// stop. Nested SQuAD gives an object for each question, with its `title` and `context`.
using RecordVisitor = std::function<bool(const Json& record, Row& row)>;

// Sets the source of `row` to the next line. Returns false at the end.
bool next_line(TextStream& text, Row& row);

// The next line with its end, or nothing once it is past the limit of a row.
std::optional<std::string_view> peek_line(TextStream& text, size_t from = 0);

}  // namespace octavo
