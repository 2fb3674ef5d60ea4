#include "tasks/submission.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/strings.h"
#include "tasks/labels.h"
#include "tasks/predictions.h"

namespace octavo {

Submission::Submission(const fs::path& sample, bool wants_labels)
    : sample_(Input(sample), {.header = "yes"}), wants_labels_(wants_labels) {
  const std::vector<std::string>& header = sample_.header();
  if (header.size() < 2) {
    throw InputError("{} has one column\ngive --like a file with ids and a column to fill",
                     sample.string());
  }
  id_ = (std::ranges::find(header, "id", folded) - header.begin()) % header.size();
}

// 0.0 stands for a probability, even where a class is 0.
bool Submission::holds_classes(const TaskSpec& task) const {
  if (task.info->labels_a_row != LabelsARow::kOne || sample_.header().size() != 2) return false;
  const LabelIndex classes(task.labels);
  return std::ranges::all_of(sample_.sample(), [&](const Fields& row) {
    const std::string_view value = trim(row[1 - id_]);
    return classes.find(value) && !(parse_number(value) && value.find('.') != value.npos);
  });
}

std::vector<Json::json_pointer> Submission::sources(const Task& task, const Dataset& data) const {
  const TaskSpec& spec = task.spec();
  const std::vector<std::string>& header = sample_.header();
  const std::string by_label = spec.info->has_numbers ? "values" : "scores";
  const Json::json_pointer root, scores = root / by_label;
  const Names scored = keys_of(task.blank_prediction(data).value(by_label, Json::object()));
  std::vector<Json::json_pointer> sources(header.size());
  for (size_t i = 0; i < header.size(); ++i) {
    if (i == id_) continue;
    auto label = std::ranges::find(scored, header[i]);
    if (label == scored.end()) label = std::ranges::find(scored, folded(header[i]), folded);
    if (holds_classes(spec)) {
      sources[i] = root / "label";
    } else if (label != scored.end()) {
      sources[i] = scores / *label;
    } else if (header.size() == 2 && task.fields()[0] != by_label) {
      sources[i] = spec.is_binary() && !wants_labels_ ? scores / spec.labels[spec.positive]
                                                      : root / task.fields()[0];
    } else {
      throw InputError(
          "{} has the column {}, for which the model has no output\n{}\ngive --like the sample of "
          "this task",
          sample_.path().string(), quote(header[i]),
          scored.empty() ? "it predicts one value" : "its labels are " + quote_some(scored));
    }
  }
  return sources;
}

void Submission::match(
    const Dataset& data,
    const std::function<void(std::optional<int64_t>, const std::string&)>& take) const {
  const RowsById rows(data, "--like");
  std::set<std::string_view> skipped;
  for (int64_t gap = 0; gap < data.gaps.size(); ++gap) skipped.insert(trim(data.gap_ids[gap]));
  int64_t count = 0;
  sample_.visit([&](const Row& row) {
    const auto where = [&] { return at_line(sample_.path(), row.number, sample_.unit()); };
    if (!row.fault.empty()) throw InputError("{}: {}", where(), row.fault);
    const std::string& id = row.fields[id_];
    const std::optional<int64_t> found = rows.find(id);
    if (!found && !skipped.contains(trim(id))) {
      throw InputError(
          "{}: the id {} is not in the column {} of {}\ngive --data the whole test file, or name "
          "its ids with --id",
          where(), quote(id), quote(data.columns.id), data.name);
    }
    take(found, id);
    ++count;
    return true;
  });
  if (count < data.rows()) {
    throw InputError("{} has {}, but {} has {}\ngive --like the sample that goes with this file",
                     sample_.path().string(), counted(count, "row"), data.name,
                     with_commas(data.rows()));
  }
}

void Submission::check(const Task& task, const Dataset& data, const Events& events) const {
  const TaskSpec& spec = task.spec();
  const std::vector<Json::json_pointer> filled = sources(task, data);
  if (spec.is_binary() && filled.size() == 2 && !wants_labels_) {
    const std::string gets =
        holds_classes(spec)
            ? "holds classes, so it gets classes; for probabilities, fill it with 0.5"
            : "gets the probability of " + quote(filled[1 - id_].back());
    events.note(sample_.path().string() + " " + gets);
  }
  match(data, [](std::optional<int64_t>, const std::string&) {});
}

void Submission::write(const Task& task, const Dataset& data, const Estimates& estimates,
                       AtomicFile& file) const {
  const std::vector<Json::json_pointer> from = sources(task, data);
  file.write(csv_record(sample_.header()));
  match(data, [&](std::optional<int64_t> row, const std::string& id) {
    const Json prediction = row ? task.prediction(data, estimates, *row) : Json();
    std::vector<std::string> fields(from.size());
    for (size_t i = 0; row && i < fields.size(); ++i) {
      if (i != id_ && prediction.contains(from[i])) fields[i] = to_field(prediction.at(from[i]));
    }
    fields[id_] = id;
    file.write(csv_record(fields));
  });
  file.commit();
}

}  // namespace octavo
