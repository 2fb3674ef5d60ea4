// Tables that only Python can read: Parquet, Arrow and Excel files, and the frames that the Python
// package hands over. They arrive as helpers/convert.py writes them: a line of JSON that describes
// the table, and then its rows.
#pragma once

#include <map>

#include "base/spool.h"

namespace octavo {

struct Conversion {
  std::string format;     // Such as "Parquet".
  bool is_sheet = false;  // The rows are CSV, perhaps below titles. Otherwise they are JSON Lines.
  std::map<std::string, std::vector<std::string>> classes;  // Of the columns that declare theirs.
  std::vector<std::string> notes;
};

// $OCTAVO_FRAMES is an object from names, such as "<train>", to open descriptors. If it has `name`,
// this appends that frame's rows.
std::optional<Conversion> read_frame(const fs::path& name, Spool& rows);

// The same for a file, if its `bytes` are of one of those formats.
std::optional<Conversion> convert_file(const fs::path& path, std::string_view bytes, Spool& rows);

}  // namespace octavo
