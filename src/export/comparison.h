// An exported graph in ONNX Runtime, against the model in `predict`.
#pragma once

#include "job/trained_model.h"
#include "predict/file_pass.h"

namespace octavo {

// A few texts, from a word up to the longest, and what the model gives for them.
class Probe {
 public:
  // `model` must outlive this object.
  Probe(const TrainedModel& model, int64_t max_length, const CommonOptions& options,
        Session& session);

  // The largest, as a share of the largest output if that is over 1. It is infinite if the graph's
  // outputs are not finite.
  double difference(const fs::path& graph) const;

 private:
  const TrainedModel& model_;
  TokenStore tokens_;
  Matrix<float> expected_;
};

// The metrics on a labelled file: `before`, `after` and their `change`. `window` is the data's.
Json compare_metrics(const FilePass& scored, ModelConfig config, int64_t window,
                     const fs::path& graph);

}  // namespace octavo
