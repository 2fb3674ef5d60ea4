#include "table/records.h"

#include "table/limits.h"
#include "text/unicode.h"

namespace octavo {

std::optional<std::string_view> peek_line(TextStream& text, size_t from) {
  size_t end = 0;
  while ((end = text.window().find_first_of("\r\n", from)) >= text.window().size() - 1 ||
         text.window().empty()) {
    if (text.window().size() > from + kMostRowBytes) return std::nullopt;
    if (!text.widen()) return text.window().substr(from);
  }
  end += text.window().substr(end).starts_with("\r\n") ? 2 : 1;
  return text.window().substr(from, end - from);
}

bool next_line(TextStream& text, Row& row) {
  const std::optional<std::string_view> line = peek_line(text);
  check_row_bytes(line ? line->size() : SIZE_MAX, text.path(), row.number);
  text.skip(line->size());
  row.source = without_byte_order_mark(*line);
  return !line->empty();
}

}  // namespace octavo
