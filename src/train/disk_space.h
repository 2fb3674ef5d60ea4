// Refuses, before training, a run that the disk cannot hold.
#pragma once

#include "step/strategy.h"
#include "train/run_folder.h"

namespace octavo {

// The most that the run's folder will hold.
int64_t disk_bytes(const Job& job, const Strategy& strategy);
void require_disk_space(int64_t bytes, const RunFolder& folder);

}  // namespace octavo
