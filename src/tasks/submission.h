// Predictions in the form of a competition's sample submission: its header, and its order of ids.
#pragma once

#include "tasks/task.h"

namespace octavo {

class Submission {
 public:
  // The sample's ids are in its first column, unless another is named "id".
  Submission(const fs::path& sample, bool wants_labels);

  const std::string& id_column() const { return sample_.header()[id_]; }

  // Throws unless the data has every id of the sample, and the task a value for every column.
  void check(const Task& task, const Dataset& data, const Events& events) const;

  // A lone column that holds the names of classes gets those. Otherwise a column named for a label
  // gets its probability, and a lone one of another name gets the positive class's, unless
  // `wants_labels`; or else the label, the labels, the value or the answer. All text is exact,
  // since a scorer reads it and not a spreadsheet.
  void write(const Task& task, const Dataset& data, const Estimates& estimates,
             AtomicFile& file) const;

 private:
  bool holds_classes(const TaskSpec& task) const;
  // For each column, where in a prediction its value is.
  std::vector<Json::json_pointer> sources(const Task& task, const Dataset& data) const;
  // Gives the data's row for each row of the sample, with the id as the sample spells it. A bad row
  // that was skipped has none.
  void match(const Dataset& data,
             const std::function<void(std::optional<int64_t>, const std::string&)>& take) const;

  Table sample_;
  bool wants_labels_;
  size_t id_ = 0;
};

}  // namespace octavo
