// A model that needs no download.
#pragma once

#include "base/json.h"

namespace octavo {

// Writes a BERT of that config into `folder`, with random weights that are the same each time. Its
// vocabulary is the four special tokens, and then `words`.
void write_random_bert(const fs::path& folder, Json config, const Names& words);

}  // namespace octavo
