// What is legal in training data, but would make a model or its scores mislead.
#pragma once

#include "tasks/task.h"

namespace octavo {

// A line, if the largest class has twice the rows of the smallest, or if the last row's value is
// the sum of the others, as under a spreadsheet's column.
std::optional<std::string> doubt_on_labels(const Task& task, const Split& train);

// A line each for texts that recur, for those that recur with another label, and for the rows of
// `valid` whose texts are in training too. Texts are compared without their outer spaces.
std::vector<std::string> repeated_texts(const Split& train, const Dataset* valid);

}  // namespace octavo
