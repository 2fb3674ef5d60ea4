// Writes a fine-tuned model as transformers saves one.
#pragma once

#include "job/job.h"
#include "run/run_state.h"

namespace octavo {

// Replaces `folder` in one move.
void export_model(const fs::path& folder, const LoadedJob& job, const KeptModel& model,
                  const WeightValues& weights);

}  // namespace octavo
