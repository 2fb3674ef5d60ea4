// Fine-tuned models, each of which reads rows the way that it was trained.
#pragma once

#include <deque>

#include "job/trained_model.h"
#include "table/input.h"
#include "tasks/task.h"

namespace octavo {

// One model, or several whose estimates are averaged. They may be of different families, but do the
// same task with the same labels. It needs no device: the caller says how logits are computed.
class Ensemble {
 public:
  // The same rows, as each member reads them.
  using Readings = std::vector<Split>;
  // A member's logits for some of its examples. `before` is the progress at their start.
  using Logits =
      std::function<Matrix<float>(size_t member, const TokenStore& part, event::Predicting before)>;
  using Take = std::function<void(const Dataset& slice, const Estimates& estimates)>;

  // `events` must outlive this object.
  Ensemble(const InferenceOptions& options, const Events& events);

  const std::deque<TrainedModel>& members() const { return members_; }
  // With the first model's order of labels, and the mean of the thresholds.
  const Task& task() const { return *task_; }

  // Each member prefers the columns that it was trained on.
  Readings read(const std::vector<Input>& inputs, const ColumnRequest& request,
                const Events& events) const;

  // Gives the estimates for one slice of the rows after another, so that it holds only those.
  void estimate(const Readings& readings, const Logits& logits, const Take& take) const;

 private:
  InferenceOptions options_;
  std::deque<TrainedModel> members_;
  std::unique_ptr<Task> task_;
};

}  // namespace octavo
