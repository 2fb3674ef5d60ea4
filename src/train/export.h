// Writes a fine-tuned model as transformers saves one.
#pragma once

#include "train/job.h"
#include "train/run_state.h"

namespace octavo {

// The job's task, with a model's tuned thresholds.
TaskSpec task_with(const Job& job, const KeptModel& model);

// Replaces `folder` in one move.
void export_model(const fs::path& folder, const Job& job, const KeptModel& model,
                  const WeightValues& weights);

}  // namespace octavo
