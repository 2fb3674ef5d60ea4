#include "table/row.h"

#include "base/error.h"
#include "base/strings.h"
#include "table/limits.h"

namespace octavo {

std::string at_line(const fs::path& path, int64_t line, std::string_view unit) {
  return fmt::format("{}, {} {}", path.string(), unit, with_commas(line));
}

void check_row_bytes(size_t bytes, const fs::path& path, int64_t line) {
  if (bytes <= kMostRowBytes) return;
  throw InputError(
      "{}: the row is longer than the limit of {}\n"
      "shorten its text, or close the quote that it leaves open",
      at_line(path, line), in_bytes(kMostRowBytes));
}

void check_columns(size_t columns, const fs::path& path, int64_t line) {
  if (columns <= kMostColumns) return;
  throw InputError(
      "{}: the row has more than the limit of {}\n"
      "keep the columns that are needed, with a row for each example",
      at_line(path, line), counted(kMostColumns, "column"));
}

}  // namespace octavo
