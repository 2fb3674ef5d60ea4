// The doctor's job, and what can be measured of it.
#pragma once

#include "step/session.h"

namespace octavo {

// It lies in a temporary folder, for as long as this object lasts.
class SampleJob {
 public:
  struct FirstStep {
    double loss = 0;
    Named<Array> gradients;  // All times one factor.
  };
  struct Outcome {
    std::vector<double> losses;  // Of the steps that this command has taken.
    RunSummary summary;
  };

  static constexpr int64_t kBatchSize = 64;

  SampleJob();
  SampleJob(const SampleJob&) = delete;
  SampleJob& operator=(const SampleJob&) = delete;
  ~SampleJob();

  // With dropout.
  FirstStep first_step(Session& session) const;
  // Starts or resumes the run of that name, validates it and exports it.
  Outcome train_to(int64_t steps, const std::string& name, const Session& session) const;

 private:
  fs::path folder_;
  TrainOptions options_;
};

}  // namespace octavo
