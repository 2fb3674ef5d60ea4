#include "step/distillation.h"

#include "graph/ops.h"
#include "job/criterion.h"

namespace octavo {

Distillation::Distillation(const TrainOptions& options, const TaskInfo& task)
    : temperature_(temperature_of(options, task)),
      weight_(options.teacher_weight.value_or(RecipeOptions::kTeacherWeight)) {}

Tensor Distillation::operator()(const Tensor& label_losses, const Task& task, LossInputs in) const {
  const Tensor& w = in.batch.fields["teacher/weights"];
  in.logits = in.logits / temperature_;
  const Tensor taught = task.teacher_losses(in, in.batch.fields["teacher/targets"]);
  return (1 - w) * label_losses + w * (temperature_ * temperature_) * taught;
}

float Distillation::share(const Split& split, int64_t row) const {
  return row < split.data.rows() - split.unlabelled_rows ? static_cast<float>(weight_) : 1;
}

BatchFields Distillation::fields(const Task& task, const Split& split) const {
  using Per = BatchField::Per;
  const bool is_per_token = !task.spec().info->is_of_whole_texts();
  const auto fill_targets = [&split, is_per_token](const PlacedExample& example,
                                                   std::span<float> values) {
    int64_t row = is_per_token ? split.data.tokens.start(example.index) : example.index;
    for (auto next = values.begin(); next != values.end(); ++row) {
      next = std::ranges::copy(split.teacher_targets[row], next).out;
    }
  };
  const auto fill_share = [&split, *this](const PlacedExample& example, std::span<float> values) {
    values[0] = share(split, split.data.row_of(example.index));
  };
  return {{"teacher/targets",
           {.per = is_per_token ? Per::kToken : Per::kExample,
            .columns = task.spec().outputs(),
            .fill = fill_targets}},
          {"teacher/weights", {.per = Per::kExample, .columns = 1, .fill = fill_share}}};
}

Named<Array> Distillation::step_fields(const Split& split, Rows rows, int64_t batch_size) const {
  Matrix<float> wanted(batch_size, split.teacher_targets.columns());
  std::vector<float> shares(batch_size);
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    std::ranges::copy(split.teacher_targets[rows[i]], wanted[i].begin());
    shares[i] = share(split, rows[i]);
  }
  return {{"teacher/targets", {{batch_size, wanted.columns()}, wanted.to_vector()}},
          {"teacher/weights", {{batch_size, 1}, std::move(shares)}}};
}

Named<Shape> Distillation::step_shapes(const Task& task, int64_t batch_size) {
  return {{"teacher/targets", {DType::kF32, {batch_size, task.spec().group_size}}},
          {"teacher/weights", {DType::kF32, {batch_size, 1}}}};
}

}  // namespace octavo
