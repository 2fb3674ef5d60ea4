// Estimates for every training row by models that never saw it, and for the test rows: what folds
// come to, and what a blend is made of.
#pragma once

#include "tasks/task.h"

namespace octavo {

struct Estimated {
  std::shared_ptr<const Split> rows;  // They need no tokens.
  Estimates estimates;
};

struct OutOfFold {
  struct Outcome {
    Scores oof;
    std::optional<Scores> test;
    std::vector<double> thresholds;  // Tuned on all of `train`.
  };

  // What `write` has put into a folder. It needs none of the files that the rows came from.
  static OutOfFold read(const fs::path& folder);

  // The rows of `train` that are in that fold, or those that are not.
  LargeVector<int64_t> rows_where(int fold, bool is_held_out) const;
  int fold_count() const { return std::ranges::max(folds) + 1; }

  // In both, each fold is judged by the thresholds that suit the others.
  Scores scores() const;
  // Fills the folder's predictions/.
  Outcome write(const fs::path& folder) const;

  TaskSpec task;
  std::string metric;  // That the thresholds are for. Without one, the task chooses.
  LargeVector<uint8_t> folds;
  Estimated train;
  std::optional<Estimated> test;
};

}  // namespace octavo
