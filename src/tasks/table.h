// The table of tasks. Each is defined in the file of its name. Private to tasks/, since no other
// folder may ask which task it has.
#pragma once

#include "tasks/task_spec.h"

namespace octavo {

extern const TaskInfo kClassify, kMultilabel, kRegress, kQa, kTag, kChoice, kMlm, kEmbed;
constexpr const TaskInfo* kTasks[] = {&kClassify, &kMultilabel, &kRegress, &kQa,
                                      &kTag,      &kChoice,     &kMlm,     &kEmbed};

}  // namespace octavo
