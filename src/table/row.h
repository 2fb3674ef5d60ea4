// What the reader of any format gives.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/file.h"

namespace octavo {

using Fields = std::vector<std::string>;

struct Row {
  Fields fields;
  int64_t number = 0;         // Of the line on which it begins, or else of its record.
  std::string_view source;    // As the file has it, if it has lines. It lasts until the next row.
  std::string fault;          // Why it cannot be used, as "cause\ncure". It may then lack fields.
  bool is_empty = false;      // It has separators alone.
  bool is_annotated = false;  // Someone has finished it in Label Studio, perhaps marking nothing.
};

constexpr const char* kNotUtf8 =
    "the text is not UTF-8\nsave the file as UTF-8, or name its encoding, such as --encoding "
    "windows-1252 for Excel's files";

// These stand for a cell that spoils its row only if it is read: one of bytes that are not UTF-8,
// and one on which annotations are tied.
constexpr std::string_view kNotText = "\uffff", kDisputed = "\ufffe";

// Returns false to stop.
using RowVisitor = std::function<bool(Row& row)>;

// For example "train.csv, line 4,812".
std::string at_line(const fs::path& path, int64_t line, std::string_view unit = "line");

// These refuse the file if the row at `line` is past a limit.
void check_row_bytes(size_t bytes, const fs::path& path, int64_t line);
void check_columns(size_t columns, const fs::path& path, int64_t line);

}  // namespace octavo
