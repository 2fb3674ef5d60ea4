#include "step/programs.h"

#include "graph/autodiff.h"
#include "graph/bundle.h"
#include "models/model.h"
#include "step/loss_scale.h"

namespace octavo {
namespace {

std::vector<WeightSpec> last_specs(const ModelConfig& config, size_t count) {
  const std::vector<WeightSpec> specs = weight_specs(config);
  return {specs.end() - static_cast<int64_t>(count), specs.end()};
}

}  // namespace

Programs::Programs(ModelConfig config, Objective objective, const PackShape& shape,
                   const Target& target)
    : config_(std::move(config)),
      objective_(std::move(objective)),
      shape_(shape),
      target_(target),
      sharding_(last_specs(config_, objective_.rules.size()), objective_.rules, target) {
  const std::vector<Shape> weights = weight_shapes(config_, target.precision);
  const auto first_trained = weights.end() - std::ssize(objective_.rules);
  frozen_.assign(weights.begin(), first_trained);
  trained_.assign(first_trained, weights.end());
}

// One device's sums for one micro-batch.
Tensors Programs::gradient(const Tensors& frozen, const Tensors& trained, const Tensor& bundled,
                           const Tensors& loss_scale) const {
  TensorReader inputs = unbundle(bundled, batch_shapes());
  const Packed batch = Packed::read(inputs);
  const Tensor targets = inputs.one();
  const Tensor example_weights = inputs.one();  // 0 in an empty slot.
  const Tensor logits = Model(concat({frozen, trained}), config_)(batch, Noise(inputs.one()));
  const Tensor losses =
      objective_.custom_loss
          ? checked(objective_.custom_loss(logits, targets), example_weights.dims(), "loss")
          : objective_.task->losses({logits, targets, batch, objective_.label_smoothing});
  const Tensor loss = sum(losses * example_weights);
  const Tensor scaled = loss_scale.empty() ? loss : loss * TracedLossScale(loss_scale[0]).factor;
  return concat({sharding_.join(grad(scaled, trained)), {loss}});
}

State<Tensor> Programs::read_state(TensorReader& inputs) const {
  return State<Tensor>::read(inputs, sharding_.blocks().size(), !loss_scale_shapes().empty());
}

Updated Programs::exchange_and_update(const State<Tensor>& state, Tensors sums,
                                      const Tensor& update) const {
  const Tensor loss = sums.back();
  sums.pop_back();
  std::vector<WeightRule> rules;
  for (const Block& block : sharding_.blocks()) rules.push_back(block.rule);
  return adamw(state, rules, sharding_.exchange(sums, loss), UpdateInputs::read(update));
}

Program Programs::train() const {
  const std::vector<Shape> kept = concat({state_shapes(), rounded_shapes()});
  const Signature signature{
      .name = "train",
      .inputs = concat({kept, frozen_, {bundle_shape(batch_shapes()), UpdateInputs::shape()}}),
      .donated = kept.size()};
  return trace_program(signature, target_, [&](const Tensors& flat) {
    TensorReader inputs(flat);
    const State<Tensor> state = read_state(inputs);
    Tensors rounded = inputs.take(rounded_shapes().size());
    const Tensors frozen = inputs.take(frozen_.size());
    const Tensors trained = sharding_.gather(rounded.empty() ? state.weights : rounded);
    const Tensors sums = gradient(frozen, trained, inputs.one(), state.loss_scale);
    const Updated next = exchange_and_update(state, sums, inputs.one());
    if (!rounded.empty()) rounded = sharding_.round(next.state.weights);
    return concat({next.state.flat(), rounded, {next.report}});
  });
}

Program Programs::accumulate() const {
  const Signature signature{
      .name = "accumulate",
      .inputs = concat(
          {sum_shapes(), frozen_, trained_, {bundle_shape(batch_shapes())}, loss_scale_shapes()}),
      .donated = sum_shapes().size()};
  return trace_program(signature, target_, [&](const Tensors& flat) {
    TensorReader inputs(flat);
    Tensors sums = inputs.take(signature.donated);
    const Tensors frozen = inputs.take(frozen_.size());
    const Tensors trained = inputs.take(trained_.size());
    const Tensor batch = inputs.one();
    const Tensors more = gradient(frozen, trained, batch, inputs.rest());
    for (size_t i = 0; i < sums.size(); ++i) sums[i] = sums[i] + widen(more[i]);
    return sums;
  });
}

Program Programs::apply() const {
  const std::vector<Shape> kept = concat({state_shapes(), sum_shapes(), copy_shapes()});
  const Signature signature{
      .name = "apply", .inputs = concat({kept, {UpdateInputs::shape()}}), .donated = kept.size()};
  return trace_program(signature, target_, [&](const Tensors& flat) {
    TensorReader inputs(flat);
    const State<Tensor> state = read_state(inputs);
    Tensors sums = inputs.take(sum_shapes().size());
    const Updated next = exchange_and_update(state, sums, flat.back());
    for (Tensor& sum : sums) sum = zeros_like(sum);
    const Tensors copies =
        sharding_.has_copies() ? sharding_.gather(next.state.weights) : Tensors();
    return concat({next.state.flat(), sums, copies, {next.report}});
  });
}

std::vector<Shape> Programs::state_shapes() const {
  std::vector<Shape> shares;
  for (const Block& block : sharding_.blocks()) shares.push_back(block.share);
  return State<Shape>{shares, shares, shares, {DType::kI32}, loss_scale_shapes()}.flat();
}

std::vector<Shape> Programs::loss_scale_shapes() const {
  if (target_.precision != DType::kF16) return {};
  return {LossScale::shape()};
}

std::vector<Shape> Programs::rounded_shapes() const {
  if (!target_.joins_work()) return {};
  std::vector<Shape> shapes;
  for (const Block& block : sharding_.blocks()) {
    shapes.push_back({block.is_matrix() ? target_.precision : DType::kF32, block.share.dims});
  }
  return shapes;
}

std::vector<Shape> Programs::sum_shapes() const {
  std::vector<Shape> sums;
  for (const Block& block : sharding_.blocks()) sums.push_back(block.whole);
  return concat({sums, {Shape{DType::kF32}}});
}

std::vector<Shape> Programs::copy_shapes() const {
  return sharding_.has_copies() ? trained_ : std::vector<Shape>();
}

std::vector<Shape> Programs::batch_shapes() const {
  const Shape targets{DType::kF32, {shape_.slots, objective_.task->target_columns()}};
  return concat(
      {Packed::shapes(shape_), {targets, {DType::kF32, {shape_.slots, 1}}, {DType::kU32}}});
}

Program predict_program(const ModelConfig& config, const PackShape& shape, const Target& target) {
  const std::vector<Shape> weights = weight_shapes(config, target.precision);
  const Signature signature{.name = "predict",
                            .inputs = concat({weights, {bundle_shape(Packed::shapes(shape))}})};
  return trace_program(signature, target, [&](const Tensors& flat) {
    TensorReader inputs(flat);
    const Model model(inputs.take(weights.size()), config);
    TensorReader batch = unbundle(inputs.one(), Packed::shapes(shape));
    return Tensors{model(Packed::read(batch), Noise())};
  });
}

}  // namespace octavo
