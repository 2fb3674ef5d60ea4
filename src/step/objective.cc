#include "step/objective.h"

#include <numeric>

#include "graph/autodiff.h"
#include "graph/collectives.h"
#include "job/criterion.h"
#include "models/model.h"
#include "step/distillation.h"

namespace octavo {
namespace {

// All that turns logits into losses.
struct LossSpec {
  std::shared_ptr<const Task> task;
  Criterion criterion;
  std::optional<double> huber_delta;
  std::optional<Distillation> teacher;

  Tensor with_teacher(const Tensor& label_losses, const LossInputs& in) const {
    return teacher ? (*teacher)(label_losses, *task, in) : label_losses;
  }
};

// In standard scores, where it is 1 by default. It is an input, since the step compiles before the
// targets' deviations are settled.
BatchField huber_deltas(const TaskSpec& task, std::optional<double> delta) {
  const auto fill = [&task, delta](const PlacedExample&, std::span<float> values) {
    for (size_t i = 0; i < values.size(); ++i) {
      const double unit = task.rescaling ? task.rescaling.scales[i] : 1;
      values[i] = static_cast<float>(delta.value_or(unit) / unit);
    }
  };
  return {.per = BatchField::Per::kExample, .columns = task.outputs(), .fill = fill};
}

BatchFields loss_fields(const LossSpec& spec, const Task& task, const Split& split,
                        std::span<const float> weights) {
  const auto fill = [weights](const PlacedExample& example, std::span<float> values) {
    values[0] = example.at.first == 0 ? weights[example.at.example] : 0;  // Its windows count once.
  };
  if (is_grouped(task.spec().info->form)) return {};
  BatchFields fields = task.batch_fields(split);
  fields.add("weights", {.per = BatchField::Per::kExample, .columns = 1, .fill = fill});
  if (spec.criterion.distance == Criterion::Distance::kHuber) {
    fields.add("deltas", huber_deltas(task.spec(), spec.huber_delta));
  }
  if (spec.teacher) fields.add(spec.teacher->fields(task, split));
  return fields;
}

// The logits of the whole step, from a device's `own` part of them.
Tensor step_logits(const Tensor& own, const Batch& batch) {
  return batch.fields.contains("survey") ? batch.fields["survey"]
                                         : all_reduce({stop_gradient(own)})[0];
}

// Each micro-batch evaluates the whole step's loss, with the other examples' logits held still.
// That gives its own examples their true gradients. A constant then makes the values add up to that
// loss.
Objective with_step_loss(Objective objective, const std::shared_ptr<const StepLoss>& loss,
                         const LossSpec& spec, const ModelConfig& config, int64_t batch_size) {
  const int64_t columns = spec.task->target_columns();
  const int64_t rows = std::max(TracedGraph::kLeastLength, batch_size);
  const Shape logits_shape{DType::kF32, {rows, config.head.outputs}};
  objective.shapes.add({{"step/targets", {DType::kF32, {rows, columns}}},
                        {"step/length", Shape()},
                        {"step/positive", Shape()},
                        {"step/weight", Shape()}});
  objective.whole = [=](const Corpus& corpus, std::span<const int32_t> examples,
                        std::span<const float> weights) {
    const auto weight = static_cast<float>(std::accumulate(weights.begin(), weights.end(), 0.0));
    std::vector<float> targets;
    for (int64_t row = 0; row < rows; ++row) {
      const std::span<const float> own =
          corpus.train->targets[examples[row % std::ssize(examples)]];
      targets.insert(targets.end(), own.begin(), own.end());
    }
    return Named<Array>{
        {"step/targets", {{rows, columns}, std::move(targets)}},
        {"step/length", Array::scalar(static_cast<float>(examples.size()))},
        {"step/positive", Array::scalar(static_cast<float>(corpus.task->spec().positive))},
        {"step/weight", Array::scalar(weight)}};
  };
  // [rows, slots]: 1 where the slot has the step's example of that number, or its first window.
  const auto holds = [=](const Batch& batch) {
    const Tensor counts = less(0, reshape(batch.fields["weights"], {-1}));
    return convert(equal(unsqueeze(iota(DType::kI32, rows), -1), batch.slot_rows) & counts,
                   DType::kF32);
  };
  const auto own_logits = [=](const Weights& weights, const Batch& batch, const Noise& noise) {
    return einsum("rs,so->ro", holds(batch), Model(weights, config)(batch, noise));
  };
  objective.loss = [=](const Weights& weights, const Batch& batch, const Noise& noise) {
    const Tensor& count = batch.fields["step/length"];
    const auto loss_of = [&](const Tensor& all) {
      return (*loss)(all, batch.fields.under("step/"));
    };
    const Tensor logits = Model(weights, config)(batch, noise);
    const Tensor own = einsum("rs,so->ro", holds(batch), logits), is_own = row_sum(holds(batch));
    Tensor others = filler(logits_shape.dims);
    if (!loss->is_separable) {
      const Tensor all = step_logits(own, batch);
      others = select(less(unsqueeze(iota(DType::kF32, rows), -1), count), all, others);
    }
    const Tensor value = loss_of(select(less(0, is_own), own, others));
    const Tensor surplus = stop_gradient(loss->is_separable ? loss_of(others) : value);
    Tensor total = (value - surplus * (1 - sum(is_own) / count)) * batch.fields["step/weight"];
    if (!spec.teacher) return total;
    const Tensor& each = batch.fields["weights"];
    const Tensor taught =
        spec.with_teacher(zeros_like(each), {logits, batch.fields["targets"], batch});
    return total * (1 - spec.teacher->weight()) + sum(taught * each);
  };
  if (!loss->is_separable) {
    objective.survey = own_logits;
    objective.survey_shape = logits_shape;
  }
  return objective;
}

// A step of groups has `group_size` places for each. Its fields say which of the step's examples is
// at each place, and give each group's targets and weight.
Named<Array> group_fields(const LossSpec& spec, const Corpus& corpus,
                          std::span<const int32_t> examples, std::span<const float> weights,
                          int64_t batch_size) {
  constexpr int32_t kNoExample = -2;  // An empty slot has -1.
  const Task& task = *corpus.task;
  const Dataset& data = corpus.train->data;
  const int64_t size = task.spec().group_size, columns = task.step_columns(batch_size);
  std::vector<int64_t> rows;
  std::vector<int32_t> places(batch_size * size, kNoExample);
  std::vector<float> row_weights(batch_size);
  for (int64_t i = 0, place = 0; i < std::ssize(examples); ++i) {
    if (data.begins_unit(examples[i])) {
      place = std::ssize(rows) * size;
      row_weights[rows.size()] = weights[i];
      rows.push_back(data.row_of(examples[i]));
    }
    places[place++] = static_cast<int32_t>(i);
  }
  Matrix<float> targets(batch_size, columns);
  task.step_targets(*corpus.train, rows, targets);
  Named<Array> fields{{"step/places", {{batch_size * size, 1}, std::move(places)}},
                      {"step/targets", {{batch_size, columns}, targets.to_vector()}},
                      {"step/weights", {{batch_size, 1}, std::move(row_weights)}},
                      {"step/length", Array::scalar(static_cast<float>(examples.size()))}};
  if (spec.teacher) fields.add(spec.teacher->step_fields(*corpus.train, rows, batch_size));
  return fields;
}

// A group's examples may lie on any devices and in any micro-batches, so its loss is that of a
// whole step too.
Objective with_group_loss(Objective objective, const LossSpec& spec, const ModelConfig& config,
                          int64_t batch_size) {
  const std::shared_ptr<const Task> task = spec.task;
  const int64_t size = task->spec().group_size;
  objective.shapes.add(
      {{"step/places", {DType::kI32, {batch_size * size, 1}}},
       {"step/targets", {DType::kF32, {batch_size, task->step_columns(batch_size)}}},
       {"step/weights", {DType::kF32, {batch_size, 1}}},
       {"step/length", Shape()}});
  if (spec.teacher) objective.shapes.add(Distillation::step_shapes(*task, batch_size));
  objective.whole = [=](const Corpus& corpus, auto examples, auto weights) {
    return group_fields(spec, corpus, examples, weights, batch_size);
  };
  const auto holds = [](const Batch& batch) {
    return convert(equal(batch.fields["step/places"], batch.slot_rows), DType::kF32);
  };
  objective.survey = [=](const Weights& weights, const Batch& batch, const Noise& noise) {
    return einsum("ps,so->po", holds(batch), Model(weights, config)(batch, noise));
  };
  objective.survey_shape = {DType::kF32, {batch_size * size, config.head.outputs}};
  objective.loss = [=, own_logits = objective.survey](const Weights& weights, const Batch& batch,
                                                      const Noise& noise) {
    const Tensor own = own_logits(weights, batch, noise), is_own = row_sum(holds(batch));
    const Tensor logits = select(less(0, is_own), own, step_logits(own, batch));
    const LossInputs in{reshape(logits, {batch_size, size, -1}), batch.fields["step/targets"],
                        batch, spec.criterion};
    const Tensor value =
        sum(spec.with_teacher(task->losses(in), in) * batch.fields["step/weights"]);
    return value - stop_gradient(value) * (1 - sum(is_own) / batch.fields["step/length"]);
  };
  return objective;
}

}  // namespace

Objective make_objective(std::shared_ptr<const Task> task, ModelConfig config,
                         const PackShape& shape, const TrainOptions& options,
                         const std::shared_ptr<const StepLoss>& step_loss) {
  LossSpec spec{std::move(task), criterion_of(options), options.huber_delta};
  if (!options.teacher.empty()) spec.teacher.emplace(options, *spec.task->spec().info);
  const auto fields = [config, spec](const Task& own, const Split& split,
                                     std::span<const float> weights, const Random& epoch) {
    return concat({model_fields(config, epoch), loss_fields(spec, own, split, weights)});
  };
  Objective objective{.fields = fields,
                      .shapes = field_shapes(fields(*spec.task, Split(), {}, Random(0)), shape),
                      .recomputes = config.form.recomputes};
  if (step_loss) {
    return with_step_loss(std::move(objective), step_loss, spec, config, options.batch_size);
  }
  if (is_grouped(spec.task->spec().info->form)) {
    return with_group_loss(std::move(objective), spec, config, options.batch_size);
  }
  objective.loss = [spec, config = std::move(config), custom = options.custom.loss](
                       const Weights& weights, const Batch& batch, const Noise& noise) {
    const LossInputs in{Model(weights, config)(batch, noise), batch.fields["targets"], batch,
                        spec.criterion};
    const Tensor& example_weights = batch.fields["weights"];  // 0 in an empty slot.
    const Tensor losses =
        custom ? checked(custom(in.logits, in.targets), example_weights.dims(), "loss")
               : spec.task->losses(in);
    return sum(spec.with_teacher(losses, in) * example_weights);
  };
  return objective;
}

}  // namespace octavo
