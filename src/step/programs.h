// The programs that the devices run. A step is gradient, exchange and update, from one source: as
// one program when a micro-batch holds the whole step, and as accumulate and apply otherwise.
// Hosts whose devices cannot reach each other add up their sums between those two.
//
// In the lists below, `batch` is the bundle that Feed makes; `sums` is each block's gradient,
// whole, and then the loss; `update` is the bundle of UpdateInputs; `copies` are the trained
// weights as the model reads them, or nothing where it reads the blocks themselves; `rounded` are
// the shares as a GPU's products read them, which its update writes, and elsewhere nothing.
#pragma once

#include "models/config.h"
#include "step/sharding.h"
#include "tasks/task.h"

namespace octavo {

struct Objective {
  std::shared_ptr<const Task> task;
  double label_smoothing = 0;
  // For the last weights of the model. Those before them are frozen: no gradient is traced for
  // them, and they have no moments.
  std::vector<WeightRule> rules;
  Loss custom_loss;
};

class Programs {
 public:
  // `config` describes the model as the devices hold it, with its word table cut down.
  Programs(ModelConfig config, Objective objective, const PackShape& shape, const Target& target);

  const Sharding& sharding() const { return sharding_; }

  // (state, rounded, frozen weights, batch, update) -> (state, rounded, report)
  Program train() const;
  // (sums, weights, batch, the state's loss scale) -> sums
  Program accumulate() const;
  // (state, sums, copies, update) -> (state, sums set to zero, copies, report)
  Program apply() const;

  std::vector<Shape> state_shapes() const;
  std::vector<Shape> sum_shapes() const;
  const std::vector<Shape>& frozen_shapes() const { return frozen_; }
  std::vector<Shape> copy_shapes() const;
  std::vector<Shape> rounded_shapes() const;

 private:
  Tensors gradient(const Tensors& frozen, const Tensors& trained, const Tensor& bundled,
                   const Tensors& loss_scale) const;
  State<Tensor> read_state(TensorReader& inputs) const;
  std::vector<Shape> loss_scale_shapes() const;
  Updated exchange_and_update(const State<Tensor>& state, Tensors sums, const Tensor& update) const;
  std::vector<Shape> batch_shapes() const;

  ModelConfig config_;
  Objective objective_;
  PackShape shape_;
  Target target_;
  Sharding sharding_;
  std::vector<Shape> frozen_, trained_;
};

// (weights, a bundle of the members of Packed) -> logits
Program predict_program(const ModelConfig& config, const PackShape& shape, const Target& target);

}  // namespace octavo
