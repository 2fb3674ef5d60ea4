// What training makes small: a sum over one device's micro-batch.
#pragma once

#include "job/callers_parts.h"

namespace octavo {

struct Objective {
  // What it reads of a split's examples. `weights` has one for each example of the step, and
  // `epoch` gives what is drawn anew in each. The arguments must outlive the fields.
  std::function<BatchFields(const Task& task, const Split& split, std::span<const float> weights,
                            const Random& epoch)>
      fields;
  // What every device and micro-batch reads of the whole step, if anything.
  std::function<Named<Array>(const Corpus& corpus, std::span<const int32_t> examples,
                             std::span<const float> weights)>
      whole;
  Named<Shape> shapes;  // Of both.

  // Each example's loss times its weight, summed. The update divides by the step's total weight.
  std::function<Tensor(const Weights& weights, const Batch& batch, const Noise& noise)> loss;
  // Where an example's gradient needs the logits of the whole step, this gives a device's part of
  // them, with zeros for the rest. If the step has several micro-batches, `loss` reads their sum as
  // the field `survey`.
  std::function<Tensor(const Weights& weights, const Batch& batch, const Noise& noise)> survey;
  Shape survey_shape;
  bool recomputes = false;  // Whether its gradient lets each layer's values go, to save memory.
};

// The task's loss of the model's logits, or else the custom one or `step_loss`. A teacher's is
// mixed into any of them.
Objective make_objective(std::shared_ptr<const Task> task, ModelConfig config,
                         const PackShape& shape, const TrainOptions& options,
                         const std::shared_ptr<const StepLoss>& step_loss = {});

}  // namespace octavo
