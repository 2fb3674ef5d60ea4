// Where the runs of folds and sweeps lie.
#pragma once

#include "base/events.h"
#include "base/file.h"

namespace octavo {

constexpr const char* kSweepFormat = "octavo-sweep";

// Within the folder of a cross-validation: that of a fold, counted from 0, and all that are there.
fs::path fold_folder(const fs::path& whole, int fold);
std::vector<fs::path> fold_folders(const fs::path& whole);
// Within that of a sweep.
fs::path trial_folder(const fs::path& whole, int trial);
// Nothing, unless the folder is that of a sweep. It refuses one that has no summary to go by.
std::optional<Sweep> read_sweep(const fs::path& folder);

}  // namespace octavo
