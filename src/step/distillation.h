// A teacher's part in the objective. With its weight w and the temperature T, an example's loss is
//
//   (1 - w) x its label's loss + w x T^2 x KL(teacher at T, model at T)
//
// and w is 1 for an example without a label. T^2 keeps the gradient's size from depending on T.
#pragma once

#include "job/options.h"
#include "tasks/task.h"

namespace octavo {

class Distillation {
 public:
  Distillation(const TrainOptions& options, const TaskInfo& task);

  double weight() const { return weight_; }

  // Each example's target and w. `split` must outlive them.
  BatchFields fields(const Task& task, const Split& split) const;
  // The same, where rows are groups: for the `rows` of a step that has room for `batch_size`.
  Named<Array> step_fields(const Split& split, Rows rows, int64_t batch_size) const;
  static Named<Shape> step_shapes(const Task& task, int64_t batch_size);

  // [slots or groups, 1], as the losses of the labels are.
  Tensor operator()(const Tensor& label_losses, const Task& task, LossInputs in) const;

 private:
  float share(const Split& split, int64_t row) const;

  double temperature_, weight_;
};

}  // namespace octavo
