#include "tasks/unlabelled.h"

#include "data/data_source.h"
#include "tasks/entities.h"
#include "tasks/labels.h"

namespace octavo {
namespace {

template <class Test>
bool all_cells(const Dataset& data, int64_t row, const Test& test) {
  for (size_t column = 0; column < data.columns.label.size(); ++column) {
    if (!test(data.label(row, column))) return false;
  }
  return true;
}

// In a file where other rows have labels. An empty cell may say that a question has no answer, or
// that a text has none of the labels, or no entity.
bool lacks_label(const Dataset& data, int64_t row, const TaskInfo& task, const LabelIndex& known) {
  if (data.form == Form::kQuestion) return false;
  return all_cells(data, row, [&](std::string_view cell) {
    if (cell.empty()) {
      return data.form == Form::kWords
                 ? read_annotated(data, row).are_given
                 : task.labels_a_row != LabelsARow::kAny || data.columns.label.size() > 1;
    }
    if (!marks_missing(cell) && (task.has_numbers || parse_number(cell) != -1)) return false;
    if (data.form != Form::kChoices) return !known.find(cell);
    return !LabelIndex(choices_of(data, row)).find(cell);
  });
}

}  // namespace

Dataset take_unlabelled(Dataset& data, const TaskSpec& task) {
  std::vector<bool> is_file_blank(data.files.size(), true), is_taken(data.rows());
  const LabelIndex known(task.labels);
  const auto is_blank = [&](std::string_view cell) {
    return is_placeholder(cell) && !known.find(cell);
  };
  for (int64_t row = 0; row < data.rows(); ++row) {
    if (!all_cells(data, row, is_blank)) is_file_blank[data.places[row].file] = false;
  }
  for (int64_t row = 0; row < data.rows(); ++row) {
    is_taken[row] =
        is_file_blank[data.places[row].file] || lacks_label(data, row, *task.info, known);
  }
  Dataset taken = data.only(is_taken);
  if (taken.rows() > 0) data = data.without(is_taken, is_file_blank);
  return taken;
}

Split with_blank_targets(Dataset all, const Split& labelled, const Task& task) {
  Matrix<float> targets = task.blank_targets(all);
  for (int64_t i = 0; i < labelled.targets.rows(); ++i) {
    std::ranges::copy(labelled.targets[i], targets[i].begin());
  }
  const int64_t unlabelled = all.rows() - labelled.data.rows();
  return {std::move(all), std::move(targets), unlabelled};
}

}  // namespace octavo
