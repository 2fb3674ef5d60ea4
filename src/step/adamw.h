// AdamW with clipping by the global norm, as Trainer and PyTorch do it.
#pragma once

#include "graph/tensor.h"

namespace octavo {

// What training keeps on the devices from step to step.
template <class Value>
struct State {
  // For each block of weights. The last two are Adam's moments.
  std::vector<Value> weights, means, squares;
  // 0 while all is well, and from then on the first step whose loss or gradient was not finite.
  // That step changes nothing, and neither does any after it.
  Value bad_step;
  std::vector<Value> loss_scale;  // In fp16 the array of a LossScale, and otherwise nothing.

  std::vector<Value> flat() const {
    std::vector<Value> all = weights;
    all.insert(all.end(), means.begin(), means.end());
    all.insert(all.end(), squares.begin(), squares.end());
    all.push_back(bad_step);
    all.insert(all.end(), loss_scale.begin(), loss_scale.end());
    return all;
  }

  static State read(Reader<Value>& values, size_t weights, bool scales_loss = false) {
    return {values.take(weights), values.take(weights), values.take(weights), values.one(),
            values.take(scales_loss ? 1 : 0)};
  }
};

// How one weight is trained.
struct WeightRule {
  bool decays = true;
  float rate_scale = 1;  // Its learning rate over the run's.

  bool operator==(const WeightRule&) const = default;
};

// What the host knows of an update.
struct UpdateSettings {
  int64_t step = 1;         // From 1.
  double total_weight = 1;  // Of the step's examples.
  double learning_rate = 0;
  double weight_decay = 0;
  double max_grad_norm = 0;  // 0 is off.
  int64_t skipped = 0;       // Updates, while the run was in fp16.

  // What this update multiplies a decaying weight by.
  float decay(const WeightRule& rule) const {
    return 1 - static_cast<float>(learning_rate * weight_decay) * rule.rate_scale;
  }

  // The members of UpdateInputs, as a bundle.
  Array inputs() const;
};

// Scalars. They are inputs and not constants, so one compiled step serves any schedule.
struct UpdateInputs {
  Tensor step, per_example, max_norm, decay_rate, step_size, square_correction, learning_rate;

  static Shape shape();
  static UpdateInputs read(const Tensor& bundled);
};

// Weighted sums over a step's examples, on all devices.
struct Gradients {
  Tensor loss;
  Tensor squares;  // Of every element of the gradient.
  Tensors blocks;  // This device's share of each.
};

struct Updated {
  State<Tensor> state;
  // The weighted mean loss, the gradient's norm before clipping, and in fp16 a 1 for an overflow.
  Tensor report;
};

Updated adamw(const State<Tensor>& state, const std::vector<WeightRule>& rules,
              const Gradients& gradients, const UpdateInputs& in);

}  // namespace octavo
