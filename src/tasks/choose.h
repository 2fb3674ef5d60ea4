// Works out the task from the training data's labels.
#pragma once

#include "data/dataset.h"
#include "tasks/task_spec.h"

namespace octavo {

struct Choice {
  TaskKind kind;
  std::string reason;
};

// Where the labels could mean either of two tasks, the error asks for --task.
Choice infer_task(const Dataset& train, bool has_exact_labels);

}  // namespace octavo
