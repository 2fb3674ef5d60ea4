// What the settings of the loss come to.
#pragma once

#include "job/options.h"
#include "tasks/task.h"

namespace octavo {

Criterion criterion_of(const TrainOptions& options);

// A teacher's. For numbers it is 1.
double temperature_of(const TrainOptions& options, const TaskInfo& task);

// Refuses a loss that the task lacks.
void check_criterion(const TrainOptions& options, const TaskInfo& task);

// What takes a step's loss to the user's units, where numbers are learnt as standard scores.
double unit_of_loss(const TrainOptions& options, const Rescaling& standard);

}  // namespace octavo
