// A file of any format as named columns and rows of text.
#pragma once

#include <set>

#include "table/conll.h"
#include "table/csv.h"
#include "table/dialect.h"
#include "table/json_records.h"
#include "table/member_columns.h"
#include "table/read_options.h"

namespace octavo {

// Opening reads only the first rows.
class Table {
 public:
  explicit Table(Input input, ReadOptions options = {});

  const fs::path& path() const { return input_.path; }
  const Input& input() const { return input_; }
  const ReadOptions& options() const { return options_; }
  // What the rows' numbers count: "line", "record" or "row".
  std::string_view unit() const;

  // Without a header, the columns are named "1", "2" and so on. After the file's own come the
  // members that the options' names ask for.
  const Fields& header() const { return columns_; }
  bool has_header() const { return first_is_ != FirstRow::kExample; }
  // The first rows that have no fault.
  const std::vector<Fields>& sample() const { return sample_; }

  // A row without a fault has a field for each column, in UTF-8. Blank lines are left out, but in a
  // file of one column they are empty texts. `position`, if given, follows the stored bytes read.
  // Returns the file's `format`, and `notes` on what was guessed or left out.
  Json visit(const RowVisitor& visitor, size_t* position = nullptr) const;

  // All that decides the rows, beside the file's bytes.
  Json identity() const;

 private:
  void read_records(TextStream& text, const RecordVisitor& visitor) const;
  void open_records();
  void open_csv();
  void take_sample();
  Json visit_text(const RowVisitor& visitor, size_t* position) const;
  Json visit_records(const RowVisitor& visitor, size_t* position) const;
  Json visit_csv(const Dialect& dialect, const RowVisitor& visitor, size_t* position) const;
  Json describe_csv(const Dialect& dialect, const TextStream& text, int64_t repeats) const;
  bool repeats_header(const Row& row) const;
  bool reorders_header(const Fields& fields) const;
  std::vector<std::string> notes_on_start() const;
  void check_shape(Row& row, const Dialect& dialect) const;

  Input input_;
  ReadOptions options_;
  JsonLayout layout_ = JsonLayout::kNone;
  // With either, its lines are read as records.
  bool is_fasttext_ = false;
  std::optional<ConllLayout> conll_;
  std::set<std::string> span_controls_;  // Of Label Studio's, those that mark parts of a text.
  Dialect dialect_;
  mutable std::optional<bool> has_quoting_;  // Once the whole file has told.
  Fields first_row_, header_, columns_;
  MemberColumns members_;
  FirstRow first_is_ = FirstRow::kLikelyHeader;
  std::vector<Fields> sample_;
};

}  // namespace octavo
