// Works out how a file of separated values was written.
#pragma once

#include "table/csv.h"
#include "table/read_options.h"

namespace octavo {

// From the file's first rows. The separator is the one with which they have known names, or else
// agree best on a number of fields. Titles and comments may stand above the header.
Dialect sniff_dialect(const Input& input, const ReadOptions& options);

}  // namespace octavo
