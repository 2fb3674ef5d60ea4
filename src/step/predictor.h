// Runs a model over every example of one data set, packed as training is. Each host predicts its
// share, and all get every logit.
#pragma once

#include "base/matrix.h"
#include "step/compile_to_fit.h"
#include "step/session.h"

namespace octavo {

// A compiled `predict`, and what it takes.
struct PredictProgram {
  Executable run;
  PackShape shape;
  Names reads;
};

// A model on the devices, with the rows of its word table that are there.
struct UploadedModel {
  const ModelConfig& config;
  const UsedRows& rows;
  const Named<Buffer>& weights;
};

// The logits of each example, or of each token if the head does not pool. `program_from` gives the
// program for the micro-batch that begins with an example. Emits `predicting`, from `before` on,
// and may throw Interrupted.
Matrix<float> compute_logits(const Session& session, const UploadedModel& model,
                             const TokenStore& tokens, event::Predicting before,
                             const std::function<const PredictProgram&(int64_t)>& program_from);

class Predictor {
 public:
  // Starts to compile in the background. `session` and `tokens` must outlive this object.
  Predictor(Session& session, const TokenStore& tokens, const Prediction& prediction);
  // For one_pass.
  Predictor(Session& session, const ModelConfig& config, const TokenStore& tokens,
            const CommonOptions& options)
      : Predictor(session, tokens, one_pass(config, tokens, options, session.hardware())) {}

  // The word table that the weights must have: the rows that this data uses.
  const UsedRows& rows() const { return rows_; }

  void wait_for_program();

  // As compute_logits.
  Matrix<float> operator()(const Named<Buffer>& weights) {
    return (*this)(weights, tokens_, {0, tokens_.size()});
  }
  Matrix<float> operator()(const WeightValues& weights) { return (*this)(upload(weights)); }
  // For a copy of some of the examples. `before` is the progress at its start.
  Matrix<float> operator()(const Named<Buffer>& weights, const TokenStore& part,
                           event::Predicting before);

  Named<Buffer> upload(const WeightValues& weights) const {
    session_.events().begin(Phase::kLoadingWeights);
    return session_.upload_weights(config_, rows_, weights);
  }

 private:
  Session& session_;
  ModelConfig config_;
  const TokenStore& tokens_;
  UsedRows rows_;
  std::optional<PredictionCompilation<Session>> compilation_;  // None without an example.
  std::optional<PredictProgram> program_;
};

}  // namespace octavo
