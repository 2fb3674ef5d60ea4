// Refuses, before training, a run that the host's memory or the disk cannot hold.
#pragma once

#include "train/run_folder.h"
#include "train/strategy.h"

namespace octavo {

// CPU devices share the memory that is left, so their steps may be made smaller instead.
void fit_host_memory(const Job& job, Strategy& strategy);

// The most that the run's folder will hold.
int64_t disk_bytes(const Job& job, const Strategy& strategy);
void require_disk_space(int64_t bytes, const RunFolder& folder);

}  // namespace octavo
