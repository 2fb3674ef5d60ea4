// The training rows that have no label, which a teacher alone can teach.
#pragma once

#include "tasks/task.h"

namespace octavo {

// Takes them out of `data`, and returns them. They are those of a file with no labels at all, and
// those whose label is empty or a mark such as -1 or NA, unless the `task` gives that a meaning.
Dataset take_unlabelled(Dataset& data, const TaskSpec& task);

// `all` has the rows of `labelled`, and then others.
Split with_blank_targets(Dataset all, const Split& labelled, const Task& task);

}  // namespace octavo
