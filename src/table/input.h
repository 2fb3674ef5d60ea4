// A data file's bytes, which can be read any number of times.
#pragma once

#include <map>
#include <string>

#include "base/spool.h"

namespace octavo {

// Tables that only Python can read: Parquet, Arrow and Excel files, and the frames that the Python
// package hands over. They arrive as helpers/convert.py writes them: a line of JSON that describes
// the table, and then its rows.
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

struct Input {
  // "-" is standard input. It, or any pipe, is first copied to its end.
  explicit Input(const fs::path& given);
  // Bytes that are text already. `made` tells of rows that Octavo has made from something else.
  Input(fs::path name, Spool bytes, std::optional<Conversion> made = {});

  // In lower case. That of "train.TSV.gz", or of an archive with a "train.tsv", is ".tsv".
  std::string extension() const;

  fs::path path;
  Spool stored;
  std::optional<Conversion> conversion;    // `stored` is then what has been made of it.
  std::optional<std::string> member = "";  // Of an archive. Nothing until that is known.
};

// The same rule for any name.
std::string extension_of(const fs::path& name);
bool has_table_extension(const fs::path& name);
// Such as .DS_Store or __MACOSX.
bool is_hidden(const fs::path& name);
// That, or a file such as a README or Spark's _SUCCESS.
bool is_beside_the_data(const fs::path& file);

// Finds the files that a folder or a pattern stands for.
// A folder holds shards, what `save_to_disk` wrote, or a folder of documents for each class, which
// become one input. `encoding` is for those documents.
std::vector<Input> open_inputs(const std::vector<fs::path>& paths, const std::string& encoding);

}  // namespace octavo
