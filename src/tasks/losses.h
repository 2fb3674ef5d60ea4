// What the tasks' losses have in common.
#pragma once

#include "batch/packing.h"

namespace octavo {

// How a label becomes a loss.
struct Criterion {
  // Of numbers. With kHuber, the field `deltas` says where each target's loss turns linear.
  enum class Distance { kSquared, kHuber, kAbsolute };

  double smoothing = 0;
  double focus = 0;  // The focal loss's gamma.
  Distance distance = Distance::kSquared;
};

// What the loss sees of a micro-batch. Where rows are groups, it sees the whole step instead: the
// logits are [batch size, group size, outputs], and the targets those of Task::step_targets.
struct LossInputs {
  Tensor logits;   // The model's.
  Tensor targets;  // The field of that name.
  Batch batch;
  Criterion criterion;
};

// [rows, 1] -> [rows, classes]. An index between two classes is shared by them, and -1 gives zeros.
Tensor one_hot_targets(const Tensor& indices, int64_t classes);

// The cross-entropy of each row's logits with these probabilities, once they are smoothed.
// Under a focal loss, each class counts (1 - p)^focus, where p is what the model gives it.
Tensor class_losses(const Tensor& probabilities, const LossInputs& in);

// Among a step's targets, it marks what a row is not compared with.
constexpr float kNoCandidate = -1;

// The cross-entropy of each row's softmax over its candidates. `scores` has the targets' shape.
Tensor candidate_losses(const Tensor& scores, const LossInputs& in);

// The terms whose sum is the Kullback-Leibler divergence of a model's probabilities from those that
// are `wanted`.
Tensor divergences(const Tensor& wanted, const Tensor& log_probabilities);

// Gives probabilities as if their logits had been divided by the temperature.
void soften(std::span<const double> probabilities, double temperature, std::span<float> softened);

}  // namespace octavo
