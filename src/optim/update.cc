#include "optim/update.h"

#include <cmath>

#include "graph/ops.h"

namespace octavo {
namespace {

// By the global norm, as Trainer and PyTorch do it.
Transform clip_gradient(const TrainOptions& options, DType /*precision*/) {
  const double most = options.max_grad_norm > 0 ? options.max_grad_norm : INFINITY;
  const auto inputs = [most](const StepFacts&) {
    return Named<Array>{{"max_norm", float_input(most)}};
  };
  const auto apply = [](Descent& descent) {
    descent.norm = sqrt(descent.gradients.squares) * descent.scale;
    descent.scale = minimum(descent.inputs["max_norm"] / (descent.norm + 1e-6), 1) * descent.scale;
  };
  return {.inputs = inputs, .apply = apply};
}

// The host reads a report only when later steps are queued. So a step that is not finite changes
// nothing, and neither does any after it.
Transform stop_unless_finite(const TrainOptions& /*options*/, DType /*precision*/) {
  const auto apply = [](Descent& descent) {
    const Tensor& loss = descent.gradients.loss;
    Tensor& bad_step = descent.state["bad_step"];
    descent.was_well = equal(bad_step, 0);
    descent.is_applied = descent.was_well & is_finite(loss) & is_finite(descent.norm);
    bad_step =
        select(descent.is_applied, 0, select(descent.was_well, descent.inputs["step"], bad_step));
    descent.report.add(
        {{"loss", loss * descent.inputs["per_example"]}, {"grad_norm", descent.norm}});
  };
  return {.apply = apply};
}

}  // namespace

std::vector<MakeTransform>& transform_table() {
  static std::vector<MakeTransform> table{unscale_gradient,   clip_gradient,
                                          stop_unless_finite, adamw,
                                          average_weights,    adapt_loss_scale};
  return table;
}

Update::Update(const TrainOptions& options, DType precision) {
  for (const MakeTransform make : transform_table()) {
    const Transform& transform = chain_.emplace_back(make(options, precision));
    lists_ = concat({lists_, transform.lists});
    if (!transform.model_list.empty()) lists_.push_back(model_list_ = transform.model_list);
    counters_.add(transform.counters);
  }
}

Named<Shape> Update::state_shapes(const Named<Shape>& blocks) const {
  Named<Shape> shapes;
  for (const std::string& list : lists_) shapes.add(blocks.prefixed(list + "/"));
  shapes.add("bad_step", {DType::kI32});
  shapes.add(shapes_in(counter_arrays()));
  return shapes;
}

Named<Array> Update::counter_arrays(const Counters& stored) const {
  Named<Array> arrays;
  for (const auto& [group, starts] : counters_) {
    std::vector<float> values;
    for (const auto& [name, start] : starts) {
      const bool is_stored = stored.contains(group) && stored.at(group).contains(name);
      values.push_back(is_stored ? stored.at(group).at(name) : start);
    }
    arrays.add(group, {{std::ssize(starts)}, values});
  }
  return arrays;
}

Counters Update::counters(Counters stored,
                          const std::function<Array(const std::string&)>& read) const {
  for (const auto& [group, starts] : counters_) {
    const Array array = read(group);
    for (size_t i = 0; const auto& [name, start] : starts) {
      stored[group][name] = array.values<float>()[i++];
    }
  }
  return stored;
}

Named<Array> Update::inputs(const StepFacts& step) const {
  Named<Array> all{{"step", Array::scalar(static_cast<int32_t>(step.number))},
                   {"per_example", float_input(step.total_weight > 0 ? 1 / step.total_weight : 0)}};
  for (const Transform& transform : chain_) {
    if (transform.inputs) all.add(transform.inputs(step));
  }
  return all;
}

Named<Named<Tensor>> Update::counters_in(const Named<Tensor>& state) const {
  Named<Named<Tensor>> groups;
  for (const auto& [group, starts] : counters_) {
    Tensors values = split(state[group], std::ssize(starts));
    for (Tensor& value : values) value = reshape(value, {});
    groups.add(group, starts.naming(values));
  }
  return groups;
}

Tensor Update::scaled(Tensor loss, const Named<Tensor>& state) const {
  for (const Transform& transform : chain_) {
    if (transform.scale_loss) loss = transform.scale_loss(loss, counters_in(state));
  }
  return loss;
}

Descent Update::operator()(Descent descent) const {
  descent.counters = counters_in(descent.state);
  descent.scale = descent.inputs["per_example"];
  for (const Transform& transform : chain_) {
    if (transform.apply) transform.apply(descent);
  }
  for (const auto& [group, values] : descent.counters) {
    descent.state[group] = select(descent.was_well, stack(values.values()), descent.state[group]);
  }
  return descent;
}

}  // namespace octavo
