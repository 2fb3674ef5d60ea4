// What --sweep makes of a command: a trial for each combination of its values.
#pragma once

#include <set>

#include "job/job.h"

namespace octavo {

struct Trial {  // NOLINT(bugprone-exception-escape): Json's own destructor allocates.
  static constexpr int kMost = 200;

  // Without a sweep there is one trial, which has neither.
  std::string name;  // That of its folder, such as "trial-2".
  Json swept;        // Its value of each setting.

  TrainOptions options;  // Without `sweep`, and with its own `out`.
};

// The last --sweep changes fastest. It refuses a name or a value that cannot be.
std::vector<Trial> trials_of(const TrainOptions& options);

// Refuses the setting of a recipe that no trial has, or that the one run has not.
void refuse_idle_flags(const TrainOptions& options);

// The job of each, or with folds that of its first. Those that can share a model's files or the
// tokens of the data do. It refuses two trials that come to the same run. `events` must outlive the
// jobs.
std::vector<Job> make_jobs(const std::vector<Trial>& trials, int devices, DataFiles files,
                           const Events& events);

// Those of --only-folds, or all, counted from 0. A job without folds has just 0.
std::set<int> wanted_folds(const Job& job);

}  // namespace octavo
