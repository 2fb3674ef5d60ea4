// A model that stays on the devices, for texts that are not known beforehand. It has its whole word
// table there, and programs of several sizes, so that a short text does not pay for a full batch.
#pragma once

#include <map>

#include "step/predictor.h"

namespace octavo {

class ResidentModel {
 public:
  // Uploads the weights, and compiles every size up to a full batch. No example, nor any window of
  // one, may have more than `max_length` tokens.
  ResidentModel(Session& session, const ModelConfig& config, const WeightValues& values,
                int64_t max_length, const CommonOptions& options);

  // As compute_logits. `session` has the devices of the constructor's. For an example that is
  // longer than a full batch, it compiles a further size.
  Matrix<float> operator()(Session& session, const TokenStore& tokens, event::Predicting before);

 private:
  void compile(Session& session, std::span<const int64_t> sizes);
  const PredictProgram& program_for(std::span<const int32_t> rest, int64_t most) const;

  ModelConfig config_;
  int64_t max_length_;
  PackLimits limits_;
  UsedRows rows_;
  Named<Buffer> weights_;
  // By size: the tokens on a device, and so the most that one example may have.
  std::map<int64_t, PredictProgram> programs_;
};

}  // namespace octavo
