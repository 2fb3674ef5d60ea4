// A file's rows, and the tokenized examples that they give.
#pragma once

#include "data/columns.h"
#include "data/token_store.h"
#include "data/windows.h"

namespace octavo {

// A row gives one example, but a question gives one for each window of its context.
struct Dataset {
  fs::path path;
  std::string_view unit = "line";  // What `lines` count.
  ColumnNames columns;             // As the header spells them. Empty for a role that none has.
  std::vector<std::string> notes;
  int64_t max_length = 0;
  int64_t truncated = 0;

  // For each row, if its column is read.
  std::vector<int64_t> lines;
  std::vector<std::string> labels;  // One for each label column, without outer spaces.
  std::vector<std::string> ids, groups, contexts;
  std::vector<float> weights;

  // For each example.
  TokenStore tokens;
  std::vector<Window> windows;

  int64_t rows() const { return std::ssize(lines); }
  bool is_labelled() const { return !columns.label.empty(); }
  const std::string& label(int64_t row, size_t column = 0) const {
    return labels[row * columns.label.size() + column];
  }
  int64_t row_of(int64_t example) const { return windows.empty() ? example : windows[example].row; }
  float weight(int64_t example) const { return weights.empty() ? 1 : weights[row_of(example)]; }
  std::string where(int64_t row) const { return at_line(path, lines[row], unit); }
};

// Opening finds the columns, so that a wrong path or name is reported before any slow work.
class DataFile {
 public:
  DataFile(Table table, const ColumnRequest& request)
      : table_(std::move(table)), columns_(choose_columns(table_, request)), need_(request.label) {}

  const fs::path& path() const { return table_.path(); }
  Form form() const { return columns_.form; }
  size_t width() const { return table_.header().size(); }
  ColumnNames column_names() const;

  // Labels that are optional, and are all blank or -1 as in many test files, are dropped.
  Dataset read(const Tokenizer& tokenizer, const Fitting& fitting) const;

 private:
  void keep_fields(const std::vector<std::string>& fields, Dataset& data) const;

  Table table_;
  Columns columns_;
  Need need_;
};

}  // namespace octavo
