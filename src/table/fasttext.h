// fastText's format: on each line a text, with a word such as __label__spam for each label.
#pragma once

#include "table/records.h"

namespace octavo {

// Looks at the start of `text`, and skips none of it.
bool is_fasttext(const TextStream& text);

// Each record has a `text`, and a list as its `label`.
void read_fasttext(TextStream& text, const RecordVisitor& visitor);

}  // namespace octavo
