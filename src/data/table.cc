#include "data/table.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "data/dialect.h"
#include "data/usual_names.h"
#include "text/unicode.h"

namespace octavo {
namespace {

// Says when enough of the first rows have been seen.
class SampleBudget {
 public:
  bool spend(size_t fields, size_t bytes) {
    bytes_ -= static_cast<int64_t>(fields * sizeof(std::string) + bytes);
    return --rows_ > 0 && bytes_ > 0;
  }

 private:
  int64_t rows_ = 10'000, bytes_ = 4'000'000;
};

// A string is its own text, null is an empty one, and any other value is its JSON.
void set_field(std::string& field, const Json& value) {
  if (!value.is_null()) field = value.is_string() ? value.get<std::string>() : to_line(value);
}

Json describe_text(const char* name, const TextStream& text, const ReadOptions& options) {
  Json pass = {{"format",
                {{"name", name},
                 {"compression", or_null(std::string(text.unpacker().compression()))},
                 {"encoding", text.encoding()}}},
               {"notes", Json::array()}};
  if (options.encoding.empty() && text.encoding() == TextStream::kWestern) {
    pass["notes"].push_back(
        "it is not UTF-8, and is read as Windows-1252; --encoding names another");
  }
  return pass;
}

}  // namespace

Table::Table(Input input, ReadOptions options)
    : input_(std::move(input)), options_(std::move(options)) {
  TextStream text(input_, options_.encoding);
  if (options_.separator.empty() && !trim(text.window()).empty()) {
    layout_ = json_layout(text, input_.extension());
  }
  layout_ == JsonLayout::kNone ? open_csv() : open_json();
}

// The columns are the members of the first records.
void Table::open_json() {
  TextStream text(input_, options_.encoding);
  std::map<std::string, std::string> seen;
  std::string fault;
  SampleBudget budget;
  read_json_records(text, layout_, [&](const Json& record, Row& row) {
    if (fault.empty() && !row.fault.empty()) {
      fault = fmt::format("{}: {}", at_line(path(), row.number, unit()), row.fault);
    }
    for (const auto& entry : record.items()) {
      const auto [other, is_new] = seen.emplace(folded(entry.key()), entry.key());
      const bool is_twin = other->second != entry.key() && record.contains(other->second) &&
                           std::ranges::count(header_, entry.key()) == 0;
      if (is_new || is_twin) header_.push_back(entry.key());
    }
    check_columns(header_.size(), path(), row.number);
    return budget.spend(record.size(), row.source.size());
  });
  if (header_.empty() && !fault.empty()) throw InputError("{}", fault);
  if (header_.empty()) {
    throw InputError("{} has no records\nadd an object for each example", path().string());
  }
  take_sample();
}

void Table::open_csv() {
  dialect_ = sniff_dialect(input_, options_);
  CsvReader reader(input_, options_.encoding, dialect_);
  Row row;
  reader.next(row);
  if (row.fault.empty() && !is_utf8(row.source) && options_.header != "no") {
    row.fault = "the first row is not UTF-8\nsave it as UTF-8, or name the file's --encoding";
  }
  if (!row.fault.empty()) throw InputError("{}: {}", at_line(path(), row.number), row.fault);
  header_ = first_row_ = row.fields;

  // R leaves the column of row numbers out of the header.
  int64_t numbered = 0, rows = 0;
  for (; rows < 20 && reader.next(row); ++rows) {
    if (row.fields.size() == header_.size() + 1 && row.fields[0] == std::to_string(rows + 1)) {
      ++numbered;
    }
  }
  if (rows > 1 && numbered == rows) header_.insert(header_.begin(), "");

  take_sample();
  has_header_ = options_.header == "auto" ? !starts_with_example() : options_.header == "yes";
  if (has_header_) return;
  for (size_t i = 0; i < header_.size(); ++i) header_[i] = std::to_string(i + 1);
  take_sample();
}

// By its signs: no known name, and a sentence, a number or a value that its column has again.
bool Table::starts_with_example() const {
  const bool has_sentence = std::ranges::any_of(header_, [](const std::string& name) {
    return looks_like_value(name) && !parse_number(name);
  });
  const bool is_expected = std::ranges::any_of(options_.names, [&](const std::string& name) {
    return !name.empty() && !parse_number(name) &&
           std::ranges::count(header_, folded(name), folded) > 0;
  });
  if (is_expected || count_known_names(header_, {}) > (has_sentence ? 1 : 0)) return false;

  // pandas numbers the columns that have no names, and gives its index none.
  int next = 0;
  const auto numbered = header_.begin() + (header_.size() > 1 && header_[0].empty() ? 1 : 0);
  if (std::all_of(numbered, header_.end(), [&](auto& n) { return n == std::to_string(next++); })) {
    return false;
  }
  for (size_t i = 0; i < header_.size(); ++i) {
    const auto has_again = [&](const Fields& row) { return row[i] == header_[i]; };
    if (looks_like_value(header_[i])) return true;
    if (!trim(header_[i]).empty() && std::ranges::any_of(sample_, has_again)) return true;
  }
  return false;
}

void Table::take_sample() {
  sample_.clear();
  SampleBudget budget;
  const RowVisitor keep = [&](Row& row) {
    size_t bytes = 0;
    for (const std::string& field : row.fields) bytes += field.size();
    if (row.fault.empty()) sample_.push_back(row.fields);
    return budget.spend(row.fields.size(), bytes);
  };
  layout_ == JsonLayout::kNone ? visit_csv(dialect_, keep, nullptr) : visit_json(keep, nullptr);
}

Json Table::visit(const RowVisitor& visitor, size_t* position) const {
  if (layout_ != JsonLayout::kNone) return visit_json(visitor, position);
  Dialect dialect = dialect_;
  if (may_have_literal_quotes(dialect, options_)) {
    if (!has_quoting_) has_quoting_ = has_quoting(input_, options_, dialect, INT64_MAX);
    if (!has_quoting_) {
      throw InputError(
          "{} has quotes that look like CSV's, and others that look like part of the text\n"
          "pass --quoting on or --quoting off",
          path().string());
    }
    dialect.has_quoting = *has_quoting_;
  }
  return visit_csv(dialect, visitor, position);
}

Json Table::visit_json(const RowVisitor& visitor, size_t* position) const {
  std::map<std::string, size_t> columns;
  for (size_t i = 0; i < header_.size(); ++i) columns.emplace(header_[i], i);
  for (size_t i = 0; i < header_.size(); ++i) columns.emplace(folded(header_[i]), i);
  TextStream text(input_, options_.encoding);
  read_json_records(text, layout_, [&](const Json& record, Row& row) {
    row.fields.resize(header_.size());
    for (std::string& field : row.fields) field.clear();
    for (const auto& entry : record.items()) {
      auto column = columns.find(entry.key());
      if (column == columns.end()) column = columns.find(folded(entry.key()));
      if (column != columns.end()) set_field(row.fields[column->second], entry.value());
    }
    if (position != nullptr) *position = text.unpacker().position();
    return visitor(row);
  });
  return describe_text(layout_ == JsonLayout::kLines ? "JSON Lines" : "JSON", text, options_);
}

void Table::check_shape(Row& row, const Dialect& dialect) const {
  if (!row.fault.empty()) return;
  // A separator at the end of some lines adds or drops a column that has neither name nor value.
  Fields& fields = row.fields;
  while (fields.size() > header_.size() && trim(fields.back()).empty()) fields.pop_back();
  if (fields.size() + 1 == header_.size() && trim(first_row_.back()).empty()) fields.emplace_back();

  if (!is_utf8(row.source)) {
    row.fault = "the text is not UTF-8\nsave the file as UTF-8, or name its --encoding";
  } else if (fields.size() != header_.size()) {
    row.fault = fmt::format(
        "the row has {}, but the {} has {}\ngive it all its fields, with double quotes around any "
        "that holds a separator or a line break; or name the file's --separator",
        counted(std::ssize(fields), "field"), has_header_ ? "header" : "first row", header_.size());
  } else if (options_.quoting == "auto" && swallows_rows(row, dialect)) {
    row.fault =
        "a quoted field runs over what look like further rows\n"
        "pass --quoting off if its quotes are part of the text, or else --quoting on";
  }
}

Json Table::visit_csv(const Dialect& dialect, const RowVisitor& visitor, size_t* position) const {
  CsvReader reader(input_, options_.encoding, dialect);
  const bool is_list = header_.size() == 1;
  int64_t blank_lines = 0, repeats = 0;
  Row row;
  if (has_header_) reader.next(row);
  for (bool goes_on = true; goes_on && reader.next(row);) {
    if (position != nullptr) *position = reader.text().unpacker().position();
    if (row.fault.empty() && is_blank(row.fields) && !(is_list && reader.quoted()[0])) {
      blank_lines += is_list ? 1 : 0;
      continue;
    }
    // Files that were joined end to end each bring their header.
    if (has_header_ && !is_list && row.fields.size() == first_row_.size() &&
        without_byte_order_mark(row.fields[0]) == first_row_[0] &&
        std::equal(row.fields.begin() + 1, row.fields.end(), first_row_.begin() + 1)) {
      ++repeats;
      continue;
    }
    for (; goes_on && blank_lines > 0; --blank_lines) {
      Row empty{.fields = {""}, .number = row.number - blank_lines};
      goes_on = visitor(empty);
    }
    check_shape(row, dialect);
    goes_on = goes_on && visitor(row);
  }

  Json pass = describe_text(dialect.separator == '\t' ? "TSV" : "CSV", reader.text(), options_);
  const bool has_separator = dialect.separator != Dialect::kNoSeparator;
  pass["format"].update(
      {{"separator", has_separator ? Json(std::string(1, dialect.separator)) : Json()},
       {"quoting", dialect.has_quoting},
       {"header", has_header_},
       {"skipped_lines", dialect.lines_above}});
  if (dialect.lines_above > 0 && !options_.skip_lines) {
    pass["notes"].push_back(fmt::format("the table begins on line {}; --skip-lines sets that",
                                        dialect.lines_above + 1));
  }
  if (repeats > 0) {
    pass["notes"].push_back(fmt::format("left out {} of the header", counted(repeats, "repeat")));
  }
  return pass;
}

Json Table::identity() const {
  return {
      layout_,          dialect_.separator, dialect_.is_padded, dialect_.lines_above,
      options_.quoting, options_.encoding,  has_header_,        options_.skip_lines.has_value()};
}

}  // namespace octavo
