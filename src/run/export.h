// Writes a fine-tuned model as transformers saves one.
#pragma once

#include "job/job.h"
#include "run/run_state.h"

namespace octavo {

// Replaces `folder` in one move.
// If LoRA has trained it, its adapter goes into the folder `adapter`, where that is given.
void export_model(const fs::path& folder, const LoadedJob& job, const KeptModel& model,
                  const WeightValues& weights, const fs::path& adapter = {});

}  // namespace octavo
