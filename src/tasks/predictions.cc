#include "tasks/predictions.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/strings.h"
#include "table/literal.h"

namespace octavo {
namespace {

// An object such as `scores` has a column for each member, such as score_spam.
Names csv_columns(const Json& blank) {
  Names names;
  for (const auto& field : blank.items()) {
    const std::string& name = field.key();
    if (!field.value().is_object()) names.push_back(name);
    for (const auto& part : field.value().items()) {
      names.push_back(fmt::format("{}_{}", name.substr(0, name.size() - 1), part.key()));
    }
  }
  return names;
}

// An object may lack the last members of the blank one. Of lists, only `labels` is not JSON.
Names csv_fields(const Json& prediction, const Json& blank) {
  Names fields;
  for (const auto& field : blank.items()) {
    const auto value = prediction.find(field.key());
    const size_t end = fields.size() + std::max<size_t>(1, field.value().size());
    if (value != prediction.end() && value->is_object()) {
      for (const Json& part : *value) fields.push_back(as_cell(part));
    } else if (value != prediction.end()) {
      fields.push_back(field.key() == "labels" ? to_field(*value) : as_cell(*value));
    }
    fields.resize(end);
  }
  return fields;
}

}  // namespace

PredictionFile::Format PredictionFile::format_of(const fs::path& path) {
  const std::string extension = ascii_lower(path.extension().string());
  for (const char* other : {".tsv", ".xls", ".xlsx", ".parquet", ".arrow", ".feather", ".gz",
                            ".zst", ".zip", ".bz2", ".xz", ".safetensors"}) {
    if (extension == other) {
      throw InputError("predictions cannot be written as {}\nend the name in .csv or .jsonl",
                       other);
    }
  }
  if (extension == ".json") return Format::kAnswers;
  if (extension == ".npy") return Format::kMatrix;
  return extension == ".jsonl" || extension == ".ndjson" ? Format::kLines : Format::kCsv;
}

PredictionFile::PredictionFile(const fs::path& path)
    : format_(format_of(path)), file_(file_or_standard_output(path)) {}

void PredictionFile::check(const Task& task, const Dataset& data) const {
  if (format_ == Format::kMatrix && task.fields() != Names{"embedding"}) {
    throw InputError("only embeddings can be written as .npy\nend the name in .csv or .jsonl");
  }
  if (format_ != Format::kAnswers) return;
  if (std::ranges::count(task.fields(), "answer") == 0) {
    throw InputError(
        "only answers to questions can be written as .json\nend the name in .csv or .jsonl");
  }
  const RowsById distinct(data, "a .json file of answers");
}

void PredictionFile::write(const Task& task, const Dataset& data, const Estimates& estimates) {
  begin(task, data);
  add(data, estimates);
  finish();
}

void PredictionFile::begin(const Task& task, const Dataset& data) {
  task_ = &task;
  data_ = &data;
  blank_ = task.blank_prediction(data);
  if (shows_folds_) blank_["fold"] = nullptr;
  Names header = csv_columns(blank_);
  if (!data.columns.id.empty()) header.insert(header.begin(), as_plain_text(data.columns.id));
  if (format_ == Format::kCsv) file_.write(csv_record(header));
  if (format_ == Format::kAnswers) file_.write("{");
}

void PredictionFile::add(const Dataset& slice, const Estimates& estimates) {
  for (int64_t row = 0; row < slice.rows(); ++row, ++row_) {
    if (format_ == Format::kMatrix && !width_) begin_matrix(estimates.lists[row].size());
    fill_gaps();
    if (format_ == Format::kMatrix) {
      put_floats(estimates.lists[row]);
      continue;
    }
    Json prediction = task_->prediction(slice, estimates, row);
    if (shows_folds_) prediction["fold"] = estimates.cross_fit->folds[row] + 1;
    put(slice.ids.empty() ? "" : slice.ids[row], prediction);
  }
}

void PredictionFile::finish() {
  if (format_ == Format::kMatrix && !width_) begin_matrix(0);
  fill_gaps();
  if (format_ == Format::kAnswers) file_.write("\n}\n");
  file_.commit();
}

// SQuAD's scorer finds answers by their ids, and takes one that is missing as wrong.
void PredictionFile::fill_gaps() {
  for (; format_ != Format::kAnswers && gap_ < data_->gaps.size() && data_->gaps[gap_] == row_;
       ++gap_) {
    format_ == Format::kMatrix ? put_floats(std::vector<double>(*width_, NAN))
                               : put(data_->gap_ids[gap_], blank_);
  }
}

// Version 1 of NumPy's format, with a header of 128 bytes.
void PredictionFile::begin_matrix(size_t width) {
  using std::string_view_literals::operator""sv;
  width_ = width;
  const std::string header =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {})}}",
                  data_->rows() + data_->gaps.size(), width);
  file_.write(fmt::format("{}{:<117}\n", "\x93NUMPY\1\0\x76\0"sv, header));
}

void PredictionFile::put_floats(std::span<const double> values) {
  const std::vector<float> floats(values.begin(), values.end());
  file_.write({reinterpret_cast<const char*>(floats.data()), floats.size() * sizeof(float)});
}

void PredictionFile::put(std::string_view id, const Json& prediction) {
  const std::string& id_name = data_->columns.id;
  if (format_ == Format::kAnswers) {
    file_.write(fmt::format("{}\n  {}: {}", row_ > 0 ? "," : "", to_line(id),
                            to_line(prediction["answer"])));
  } else if (format_ == Format::kLines) {
    file_.write(to_line(with_id(*data_, id, prediction)) + "\n");
  } else {
    Names fields = csv_fields(prediction, blank_);
    if (!id_name.empty()) fields.emplace(fields.begin(), id);
    std::ranges::transform(fields, fields.begin(), as_plain_text);
    // A blank line would not be read as a row.
    file_.write(fields == std::vector<std::string>{""} ? "\"\"\n" : csv_record(fields));
  }
}

Json with_id(const Dataset& data, std::string_view id, const Json& prediction) {
  Json row = data.columns.id.empty() ? Json::object() : Json{{data.columns.id, id}};
  row.update(prediction);
  return row;
}

std::string to_field(const Json& value) {
  const bool has_names = value.is_array() && std::ranges::all_of(value, &Json::is_string);
  return has_names ? fmt::to_string(fmt::join(value.get<Names>(), ",")) : as_cell(value);
}

std::string as_plain_text(const std::string& field) {
  const bool may_run = trim(field).find_first_of("=+-@") == 0 || field.find_first_of("\t\r") == 0;
  return may_run && !parse_score(field) ? "'" + field : field;
}

RowsById::RowsById(const Dataset& data, std::string_view purpose)
    : data_(data), sorted_(data.rows()) {
  if (data.columns.id.empty()) {
    throw InputError("{} has no column of ids, which {} needs\nname it with --id", data.name,
                     purpose);
  }
  std::iota(sorted_.begin(), sorted_.end(), 0);
  std::ranges::sort(sorted_, {}, [&](int32_t row) { return std::pair(id_of(row), row); });
  const auto twin =
      std::ranges::adjacent_find(sorted_, {}, [&](int32_t row) { return id_of(row); });
  if (twin == sorted_.end()) return;
  throw InputError("{}: the id {} is also that of {}\n{} needs an id of its own for each row",
                   data.where(twin[1]), quote(id_of(twin[1])), data.where(twin[0]), purpose);
}

std::optional<int64_t> RowsById::find(std::string_view id) const {
  const auto at =
      std::ranges::lower_bound(sorted_, trim(id), {}, [&](int32_t row) { return id_of(row); });
  return at != sorted_.end() && id_of(*at) == trim(id) ? std::optional<int64_t>(*at) : std::nullopt;
}

}  // namespace octavo
