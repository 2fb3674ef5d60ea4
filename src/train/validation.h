// The model in training, scored on the validation data.
#pragma once

#include "job/job.h"
#include "train/run_state.h"

namespace octavo {

// The job's task, with a model's tuned thresholds.
TaskSpec task_with(const Job& job, const KeptModel& model);

// Sets the model's thresholds and scores, from its logits.
Estimates validate(const Job& job, const Matrix<float>& logits, KeptModel& model);

}  // namespace octavo
