// Writes a prediction for each input row.
#pragma once

#include "base/scratch.h"
#include "data/dataset.h"
#include "tasks/task.h"

namespace octavo {

// Opening checks the name and the folder, so that a mistake there costs no computing.
class PredictionFile {
 public:
  enum class Format { kCsv, kLines, kAnswers, kMatrix };

  // A name that ends in .jsonl or .ndjson gets JSON Lines, one in .json the object of answers that
  // SQuAD's scorer reads, one in .npy NumPy's matrix of embeddings, and others CSV.
  static Format format_of(const fs::path& path);

  explicit PredictionFile(const fs::path& path);

  // Adds the column `fold`, with the rows' folds in the estimates' cross-fit, counted from 1.
  void show_folds() { shows_folds_ = true; }

  // Throws if this format cannot hold the task's predictions for `data`.
  void check(const Task& task, const Dataset& data) const;

  // A row for each of `data`, and one without a prediction for each of its gaps.
  void write(const Task& task, const Dataset& data, const Estimates& estimates);

  // The same, for slices of `data` in turn. Both of begin's arguments must last until finish.
  void begin(const Task& task, const Dataset& data);
  void add(const Dataset& slice, const Estimates& estimates);
  void finish();

 private:
  void fill_gaps();
  void put(std::string_view id, const Json& prediction);
  void begin_matrix(size_t width);
  void put_floats(std::span<const double> values);

  Format format_;
  bool shows_folds_ = false;
  AtomicFile file_;
  Json blank_;  // Its members are the columns.
  const Task* task_ = nullptr;
  const Dataset* data_ = nullptr;
  int64_t row_ = 0, gap_ = 0;
  std::optional<size_t> width_;  // Of a matrix, once its header is written.
};

// "-" is standard output.
inline fs::path file_or_standard_output(const fs::path& path) {
  return path == "-" ? "/dev/stdout" : path;
}

// A prediction as JSON Lines has it: after the row's id, if the data has a column of them.
Json with_id(const Dataset& data, std::string_view id, const Json& prediction);

// A member of a prediction as a CSV field. Numbers keep their full precision, and a list of names
// gets commas.
std::string to_field(const Json& value);

// What a spreadsheet would run as a formula gets an apostrophe before it.
std::string as_plain_text(const std::string& field);

// Finds rows by their ids, without outer spaces.
class RowsById {
 public:
  // A repeated id is an error, since `purpose` needs them to be distinct. `data` must outlive this
  // object.
  RowsById(const Dataset& data, std::string_view purpose);

  std::optional<int64_t> find(std::string_view id) const;

 private:
  std::string_view id_of(int64_t row) const { return trim(data_.ids[row]); }

  const Dataset& data_;
  LargeVector<int32_t> sorted_;
};

}  // namespace octavo
