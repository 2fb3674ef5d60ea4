// Predictions in the form of a competition's sample submission: its header, and its order of ids.
#pragma once

#include "tasks/task.h"

namespace octavo {

class Submission {
 public:
  // The sample's ids are in its first column, unless another is named "id".
  explicit Submission(const fs::path& sample);

  const std::string& id_column() const { return sample_.header()[id_]; }

  // Throws unless the data has every id of the sample, and the task a value for every column.
  void check(const Task& task, const Dataset& data) const;

  // A column named for a label gets its probability. A lone column of another name gets the
  // positive class's probability, unless there is a threshold; or else the label, the labels, the
  // value or the answer.
  void write(const Task& task, const Dataset& data, const Estimates& estimates,
             AtomicFile& file) const;

 private:
  // For each column, where in a prediction its value is.
  std::vector<Json::json_pointer> sources(const Task& task) const;
  // Gives the data's row for each row of the sample, with the id as the sample spells it. A bad row
  // that was skipped has none.
  void match(const Dataset& data,
             const std::function<void(std::optional<int64_t>, const std::string&)>& take) const;

  Table sample_;
  size_t id_ = 0;
};

}  // namespace octavo
