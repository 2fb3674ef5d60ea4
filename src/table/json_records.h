// Reads JSON as a table: JSON Lines, an array of objects, or SQuAD's layouts, nested or flat.
#pragma once

#include "base/json.h"
#include "base/strings.h"
#include "table/records.h"
#include "table/row.h"
#include "table/text_stream.h"

namespace octavo {

enum class JsonLayout { kNone, kLines, kDocument };

// Looks at the start of `text`, and skips none of it.
JsonLayout json_layout(TextStream& text, std::string_view extension);

// Holds one record, or one article, at a time.
void read_json_records(TextStream& text, JsonLayout layout, const RecordVisitor& visitor);

// ---- The layouts in which pandas' to_json writes a frame, other than as records

// Those of a list are its indices.
Names keys_of(const Json& value);

// Returns whether `frame` is an object of columns or of rows, and if so gives each row's record.
bool visit_frame(const Json& frame, const std::function<void(const Json& record)>& take);

// A row that is a list becomes a record, if the `document` so far has listed its "columns".
Json with_names(const Json& document, Json row);

// ---- A task of Label Studio's JSON export, as a flat record

// The columns are `id`, one for each member of the data, and one for each labelling control.
constexpr std::string_view kDataPrefix = "data.", kAnnotationPrefix = "annotations.";

bool is_label_studio_task(const Json& item);
bool is_annotated(const Json& task);

// A control's value is that of the ground truth, or else of most annotations. A model's predictions
// and cancelled annotations do not count. A tie gives kDisputed.
Json flatten_task(const Json& task);

}  // namespace octavo
