#include "table/table.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "table/dialect.h"
#include "table/fasttext.h"
#include "table/json_records.h"
#include "table/literal.h"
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

bool is_same_name(std::string_view field, std::string_view name) {
  const auto lower = [](unsigned char c) { return std::tolower(c); };
  return std::ranges::equal(trim(without_byte_order_mark(field)), trim(name), {}, lower, lower);
}

Json describe_text(const char* name, const TextStream& text) {
  return {{"format",
           {{"name", name},
            {"compression", or_null(std::string(text.unpacker().compression()))},
            {"encoding", text.encoding()}}},
          {"notes", Json::array()}};
}

}  // namespace

Table::Table(Input input, ReadOptions options)
    : input_(std::move(input)), options_(std::move(options)) {
  if (input_.conversion) {
    options_.encoding = "UTF-8";
    options_.separator = ",";
    options_.quoting = "on";
    if (!input_.conversion->is_sheet) layout_ = JsonLayout::kLines;
  }
  TextStream text(input_, options_.encoding);
  if (text.window().substr(0, 2).find('\0') != std::string_view::npos) {
    throw InputError(
        "{} begins with zeros, so it is not UTF-8\nname its encoding, such as --encoding utf-16le",
        path().string());
  }
  if (options_.separator.empty() && !trim(text.window()).empty()) {
    layout_ = json_layout(text, input_.extension());
    is_fasttext_ = layout_ == JsonLayout::kNone && !options_.is_version_1 && is_fasttext(text);
    if (layout_ == JsonLayout::kNone && !is_fasttext_ && !options_.is_version_1) {
      conll_ = conll_layout(text, input_.extension());
    }
    if (is_fasttext_ || conll_) layout_ = JsonLayout::kLines;
  }
  layout_ == JsonLayout::kNone ? open_csv() : open_records();
  members_ = {header_, sample_, options_.names};
  columns_ = concat({header_, members_.names()});
  for (Fields& row : sample_) members_.extend(row);
}

void Table::read_records(TextStream& text, const RecordVisitor& visitor) const {
  if (conll_) return read_conll(text, *conll_, visitor);
  is_fasttext_ ? read_fasttext(text, visitor) : read_json_records(text, layout_, visitor);
}

std::string_view Table::unit() const {
  if (input_.conversion && !input_.conversion->is_sheet) return "row";
  return layout_ == JsonLayout::kDocument ? "record" : "line";
}

// The columns are the members of the first records.
void Table::open_records() {
  TextStream text(input_, options_.encoding);
  std::map<std::string, std::string> seen;
  std::string fault;
  SampleBudget budget;
  read_records(text, [&](const Json& record, Row& row) {
    if (fault.empty() && !row.fault.empty()) {
      fault = fmt::format("{}: {}", at_line(path(), row.number, unit()), row.fault);
    }
    for (const auto& entry : record.items()) {
      const auto [other, is_new] = seen.emplace(folded(entry.key()), entry.key());
      const bool is_twin = other->second != entry.key() && record.contains(other->second) &&
                           std::ranges::count(header_, entry.key()) == 0;
      if (is_new || is_twin) header_.push_back(entry.key());
      if (row.is_annotated && as_cell(entry.value()).find("\"start\":") != std::string::npos) {
        span_controls_.insert(entry.key());
      }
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
    row.fault = kNotUtf8;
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
  first_is_ = options_.header == "yes" ? FirstRow::kHeader : FirstRow::kExample;
  if (options_.header == "auto") first_is_ = judge_first_row(header_, sample_, options_.names);
  // A list of texts seldom has a header, and a text may well be one word.
  const bool is_list =
      header_.size() == 1 && input_.extension() == ".txt" && !options_.is_version_1;
  if (is_list && first_is_ == FirstRow::kLikelyHeader) first_is_ = FirstRow::kExample;
  if (first_is_ == FirstRow::kUnclear) {
    throw InputError(
        "the first row of {} could be a header or an example\nits fields are {}\npass --header yes "
        "or --header no",
        path().string(), quote_some(header_));
  }
  if (has_header()) return;
  for (size_t i = 0; i < header_.size(); ++i) header_[i] = std::to_string(i + 1);
  take_sample();
}

void Table::take_sample() {
  sample_.clear();
  SampleBudget budget;
  const RowVisitor keep = [&](Row& row) {
    size_t bytes = 0;
    for (const std::string& field : row.fields) bytes += field.size();
    if (row.fault.empty() && !row.is_empty) sample_.push_back(row.fields);
    return budget.spend(row.fields.size(), bytes);
  };
  layout_ == JsonLayout::kNone ? visit_csv(dialect_, keep, nullptr) : visit_records(keep, nullptr);
}

Json Table::visit(const RowVisitor& visitor, size_t* position) const {
  const RowVisitor with_members = [&](Row& row) {
    if (row.fault.empty()) members_.extend(row.fields);
    return visitor(row);
  };
  Json pass = visit_text(with_members, position);
  if (const auto& conversion = input_.conversion) {
    pass["format"] = {
        {"name", conversion->format}, {"compression", nullptr}, {"encoding", nullptr}};
  }
  return pass;
}

Json Table::visit_text(const RowVisitor& visitor, size_t* position) const {
  if (layout_ != JsonLayout::kNone) return visit_records(visitor, position);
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

Json Table::visit_records(const RowVisitor& visitor, size_t* position) const {
  std::map<std::string, size_t> columns;
  for (size_t i = 0; i < header_.size(); ++i) columns.emplace(header_[i], i);
  for (size_t i = 0; i < header_.size(); ++i) columns.emplace(folded(header_[i]), i);
  TextStream text(input_, options_.encoding);
  read_records(text, [&](const Json& record, Row& row) {
    row.fields.resize(header_.size());
    for (size_t i = 0; i < header_.size(); ++i) {
      row.fields[i] = header_[i].starts_with(kAnnotationPrefix) ? kNoLabel : "";
      if (row.is_annotated && span_controls_.contains(header_[i])) row.fields[i] = "[]";
    }
    for (const auto& entry : record.items()) {
      auto column = columns.find(entry.key());
      if (column == columns.end()) column = columns.find(folded(entry.key()));
      if (column != columns.end()) row.fields[column->second] = as_cell(entry.value());
    }
    if (position != nullptr) *position = text.unpacker().position();
    return visitor(row);
  });
  const char* name = layout_ == JsonLayout::kLines ? "JSON Lines" : "JSON";
  if (conll_) name = "CoNLL";
  return describe_text(is_fasttext_ ? "fastText" : name, text);
}

// Files that were joined end to end each bring their header.
bool Table::repeats_header(const Row& row) const {
  return has_header() && std::ranges::equal(row.fields, first_row_, is_same_name);
}

bool Table::reorders_header(const Fields& fields) const {
  return first_is_ == FirstRow::kHeader && fields.size() > 1 &&
         std::ranges::is_permutation(fields, first_row_) && !looks_like_value(fields[0]);
}

void Table::check_shape(Row& row, const Dialect& dialect) const {
  if (!row.fault.empty()) return;
  // A separator at the end of some lines adds or drops a column that has neither name nor value.
  Fields& fields = row.fields;
  while (fields.size() > header_.size() && trim(fields.back()).empty()) fields.pop_back();
  if (fields.size() + 1 == header_.size() && trim(first_row_.back()).empty()) fields.emplace_back();

  if (!is_utf8(row.source)) {
    row.fault = kNotUtf8;
  } else if (fields.size() != header_.size()) {
    row.fault = fmt::format(
        "the row has {}, but the {} has {}\ngive it all its fields, with double quotes around any "
        "that holds a separator or a line break; or name the file's --separator, which may be none",
        counted(std::ssize(fields), "field"), has_header() ? "header" : "first row",
        header_.size());
  } else if (reorders_header(fields)) {
    // The rows below it have their columns in its order, so skipping it would be no cure.
    throw InputError(
        "{}: the header comes again, with its columns in another order\ngive each part as a file "
        "of its own",
        at_line(path(), row.number));
  } else if (options_.quoting == "auto" && swallows_rows(row, dialect)) {
    row.fault =
        "a quoted field runs over what look like further rows\n"
        "pass --quoting off if its quotes are part of the text, or else --quoting on";
  }
}

Json Table::visit_csv(const Dialect& dialect, const RowVisitor& visitor, size_t* position) const {
  CsvReader reader(input_, options_.encoding, dialect);
  const bool is_list = header_.size() == 1;
  int64_t empty_rows = 0, repeats = 0;
  Row row;
  if (has_header()) reader.next(row);
  bool goes_on = true;
  const auto visit_empty_rows = [&](int64_t next_line) {
    for (; goes_on && empty_rows > 0; --empty_rows) {
      Row empty{
          .fields = Fields(header_.size()), .number = next_line - empty_rows, .is_empty = !is_list};
      goes_on = visitor(empty);
    }
  };
  while (goes_on && reader.next(row)) {
    if (position != nullptr) *position = reader.text().unpacker().position();
    if (row.fault.empty() && is_blank(row.fields) && !(is_list && reader.quoted()[0])) {
      if (is_list || (options_.keeps_empty_rows && row.fields.size() > 1)) ++empty_rows;
      continue;
    }
    if (!is_list && repeats_header(row)) {
      ++repeats;
      continue;
    }
    visit_empty_rows(row.number);
    check_shape(row, dialect);
    goes_on = goes_on && visitor(row);
  }
  // As pandas does, it leaves out those that end a list or a sheet.
  if (!is_list && !input_.conversion) visit_empty_rows(row.number + 1);
  return describe_csv(dialect, reader.text(), repeats);
}

Json Table::describe_csv(const Dialect& dialect, const TextStream& text, int64_t repeats) const {
  Json pass = describe_text(dialect.separator == '\t' ? "TSV" : "CSV", text);
  const bool has_separator = dialect.separator != Dialect::kNoSeparator;
  pass["format"].update(
      {{"separator", has_separator ? Json(std::string(1, dialect.separator)) : Json()},
       {"quoting", dialect.has_quoting},
       {"header", has_header()},
       {"skipped_lines", dialect.lines_above}});
  for (const std::string& note : notes_on_start()) pass["notes"].push_back(note);
  if (repeats > 0) {
    pass["notes"].push_back(fmt::format("left out {} of the header", counted(repeats, "repeat")));
  }
  return pass;
}

std::vector<std::string> Table::notes_on_start() const {
  std::vector<std::string> notes;
  if (dialect_.lines_above > 0 && !options_.skip_lines) {
    notes.push_back(fmt::format("the table begins on line {}; --skip-lines sets that",
                                dialect_.lines_above + 1));
  }
  if (dialect_.quote == '\'' && options_.quoting == "auto") {
    notes.emplace_back("its fields are taken to stand in single quotes; --quoting sets that");
  }
  if (options_.header == "auto" && first_is_ != FirstRow::kHeader) {
    notes.emplace_back(
        has_header() ? "the first row is taken as the header; --header no makes it an example"
                     : "the first row is taken as an example; --header yes makes it the header");
  }
  return notes;
}

Json Table::identity() const {
  return {layout_,           dialect_.separator, dialect_.quote,       dialect_.is_padded,
          is_fasttext_,      members_.names(),   dialect_.lines_above, options_.quoting,
          options_.encoding, has_header(),       notes_on_start(),     options_.keeps_empty_rows,
          conll_.has_value()};
}

}  // namespace octavo
