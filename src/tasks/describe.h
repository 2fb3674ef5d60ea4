// Finds the task, and its classes or labels, in the training data.
#pragma once

#include "tasks/labels.h"

namespace octavo {

struct InferredTask {
  const TaskInfo* task;
  std::string reason;
};

// Where the labels could mean either of two tasks, the error asks for --task.
InferredTask infer_task(const Dataset& train, bool has_exact_labels);

// As TaskInfo::describe, and it notes what is doubtful.
TaskSpec describe_task(const TaskInfo& task, Dataset& train, bool is_exact, const Events& events);

// The labels that the spellings come to, of which there must be `least`: 1 or 2.
Names labels_among(const Spellings& spellings, const Dataset& train, bool is_exact, size_t least,
                   const Events& events);

// Of two classes: `wanted` if it is given, and else 1 beside 0, the one that is not a negation, or
// the second.
size_t positive_class(const TaskSpec& spec, const std::string& wanted);

}  // namespace octavo
