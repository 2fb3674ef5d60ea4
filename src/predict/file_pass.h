// One pass of some models over a file, with programs that are compiled to fit its texts.
#pragma once

#include "predict/ensemble.h"
#include "step/session.h"

namespace octavo {

class FilePass {
 public:
  // Checks every model and the file, and computes nothing yet. `preferred_id` is tried before the
  // usual name of the ids.
  FilePass(const InferenceOptions& options, Need labels, const std::string& preferred_id,
           Session& session);

  const Task& task() const { return models_.task(); }
  const Split& split() const { return readings_[0]; }

  void estimate(const Ensemble::Take& take) const;
  // For all rows. A question has only its best span.
  Estimates estimate() const;

 private:
  CommonOptions options_;
  Session& session_;
  std::vector<Input> inputs_;  // First, since a model may take long to fetch.
  Ensemble models_;
  Ensemble::Readings readings_;
};

}  // namespace octavo
