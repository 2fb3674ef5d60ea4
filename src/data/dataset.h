// The rows of a split's files, and the tokenized examples that they give. Every array is a Spool,
// so the memory that it takes does not grow with them.
#pragma once

#include "data/columns.h"
#include "data/text_column.h"
#include "data/token_store.h"
#include "data/windows.h"

namespace octavo {

struct Place {
  uint32_t file = 0;
  uint32_t number = 0;  // Of its line or record.
};

struct Texts {
  std::string first;
  std::optional<std::string> second;
  Names choices;  // Or the negative, if there is one.

  uint64_t hash() const;  // The same for copies that differ in ASCII's case or white space.
};

// What is the same for any selection of the rows.
struct DatasetOrigin {
  struct File {
    fs::path path;
    std::string_view unit = "line";
  };

  std::string name;  // For messages: the path, or "a.csv and 2 more files".
  std::vector<File> files;
  // Reads a file again, and gives its rows' texts until the visitor returns false.
  std::function<void(uint32_t file, const std::function<bool(Place, const Texts&)>&)> read_again;
  std::vector<std::string> classes;  // In their order, if the label column declares them.
  ColumnNames columns;               // As the header spells them. Empty for a role that none has.
  Form form = Form::kText;
  bool skips_bad_rows = false;
  double cut_share = 0;  // Of the rows, those whose text was too long for the model.
};

// A row gives one example, or one for each window if its text is read whole, or a group of them.
struct Dataset : DatasetOrigin {
  // For each row, if its column is read.
  Stored<Place> places;
  Stored<uint64_t> text_hashes;
  TextColumn labels;  // One for each label column, without outer spaces.
  TextColumn ids, groups, folds;
  TextColumn contexts;  // The cell that is read whole, or the list of choices.
  Stored<float> weights;

  // For each bad row that was left out: the rows before it, and its id.
  Stored<int64_t> gaps;
  TextColumn gap_ids;

  // For each example.
  TokenStore tokens;
  Stored<Window> windows;
  Stored<Token> offsets;  // For each token, where parts of a text have the labels.

  int64_t rows() const { return places.size(); }
  bool is_labelled() const { return !columns.label.empty() || labels_itself(form); }
  std::string_view label(int64_t row, size_t column = 0) const {
    return labels[static_cast<int64_t>(row * columns.label.size() + column)];
  }
  int64_t row_of(int64_t example) const { return windows.empty() ? example : windows[example].row; }
  // What a step takes so many of: examples, or rows if those are groups.
  int64_t units() const { return is_grouped(form) ? rows() : tokens.size(); }
  int64_t unit_of(int64_t example) const { return is_grouped(form) ? row_of(example) : example; }
  bool begins_unit(int64_t example) const { return !is_grouped(form) || windows[example].is_first; }
  int64_t row_of_unit(int64_t unit) const { return is_grouped(form) ? unit : row_of(unit); }
  // The examples [first, last) of a row.
  std::pair<int64_t, int64_t> examples_of(int64_t row) const;
  // The tokens of the context that a window answers for.
  std::span<const Token> context_of(int64_t example) const;
  float weight(int64_t example) const { return weights.empty() ? 1 : weights[row_of(example)]; }
  std::string where(int64_t row) const { return where(places[row]); }
  std::string where(Place place) const;

  // From the files again, in one pass as far as the last of the rows [first, last).
  void read_texts(int64_t first, int64_t last,
                  const std::function<void(int64_t row, const Texts&)>& take) const;

  void add_gap(std::string_view id);
  void seal();
  std::vector<Spool*> spools();
  // Gives back the pages that have been read.
  void release() const;

  // Copies of some rows. Those of `without` leave gaps, unless their whole file goes.
  Dataset slice(int64_t first, int64_t last) const;
  Dataset only(const std::vector<bool>& is_wanted) const;
  Dataset without(const std::vector<bool>& is_bad,
                  const std::vector<bool>& is_file_gone = {}) const;
  // With the rows of `more` after its own. Both come from the same files.
  Dataset followed_by(const Dataset& more) const;

 private:
  const DatasetOrigin& origin() const { return *this; }
  void copy_row(const Dataset& from, int64_t row);
};

}  // namespace octavo
