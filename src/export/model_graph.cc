#include "export/model_graph.h"

#include "graph/portable.h"
#include "models/model.h"
#include "onnx/translate.h"

namespace octavo {
namespace {

constexpr const char *kIds = "input_ids", *kTypes = "token_type_ids", *kMask = "attention_mask";
constexpr const char* kChoicesAxis = "num_choices";

// What `pack` would give for one example in one row.
Batch as_batch(const Named<Tensor>& row, int32_t padding_id) {
  const auto field = [&](const char* name) { return unsqueeze(row[name], 0); };
  const auto count_up = [](const Tensor& ones) { return kept_whole(kRunningSumOp, {ones}); };
  const Tensor tokens = field(kIds), mask = convert(less(0, field(kMask)), DType::kI32);
  const Tensor seen = count_up(mask), counted = select(equal(tokens, padding_id), 0, mask);
  const Tensor slot = full({DType::kI32, {1}}, 0);
  return {{{"tokens", tokens},
           {"types", row.contains(kTypes) ? field(kTypes) * mask : zeros_like(tokens)},
           {"positions", (seen - 1) * mask},
           {"counts", count_up(counted) * counted},
           {"examples", mask - 1},
           {"first_tokens", sum(convert(equal(seen, 0), DType::kI32), {1})},
           {"slot_examples", slot},
           {"slot_rows", slot}}};
}

Tensor rescaled(const Tensor& outputs, const Rescaling& rescaling) {
  return rescaling ? outputs * floats(rescaling.scales) + floats(rescaling.offsets) : outputs;
}

// sentence-transformers pools the tokens itself, so the last layer cannot be cut short. The
// embedding comes of the same states, so that a check of it covers them too.
Named<Tensor> embeddings_of(ModelConfig config, const Weights& weights, const Batch& batch) {
  const Pooling pooling = std::exchange(config.head.pooling, Pooling::kMean);
  const Tensor states =
      Encoder(weights / config.family->names.root, config).all_tokens(batch, Noise());
  const Tensor first = pick(states, batch.first_tokens);
  Tensor embedding = config.head.normalises ? unit_length(first) : first;
  // This traces the layers again, but the graph has each operation once.
  if (pooling == Pooling::kMean) embedding = Model(weights, config)(batch, Noise());
  return {{"last_hidden_state", reshape(states, {-1, config.width})},
          {"sentence_embedding", reshape(embedding, {-1})}};
}

Named<Tensor> outputs_of(const TrainedModel& model, const Weights& weights, const Batch& batch) {
  const HeadKind kind = model.config.head.kind;
  if (kind == HeadKind::kEmbedding) return embeddings_of(model.config, weights, batch);
  const Tensor x = Model(weights, model.config)(batch, Noise());
  if (kind == HeadKind::kSpan) {
    const Tensors ends = split(x, 2);
    return {{"start_logits", reshape(ends[0], {-1})}, {"end_logits", reshape(ends[1], {-1})}};
  }
  if (kind == HeadKind::kTag || kind == HeadKind::kMaskedWords) {
    return {{"logits", reshape(x, {batch.tokens.dim(1), -1})}};
  }
  return {{"logits", rescaled(reshape(x, {-1}), model.task.rescaling)}};
}

}  // namespace

Names input_names(const TrainedModel& model) {
  const bool reads_types = model.config.token_types > 1 || model.config.head.module;
  if (reads_types && model.base.tokenizer.parts().pair.type_change) return {kIds, kTypes, kMask};
  return {kIds, kMask};
}

onnx::Graph model_graph(const TrainedModel& model) {
  using onnx::attribute;
  // A question's choices have an axis of their own, but the model reads each by itself.
  const bool has_choices = model.config.head.kind == HeadKind::kChoice;
  std::vector<onnx::Axis> axes{{.name = onnx::kBatchAxis}, {.name = onnx::kLengthAxis}};
  if (has_choices) axes.insert(axes.begin() + 1, {.name = kChoicesAxis});

  onnx::Graph graph;
  Named<std::string> rows;
  for (const std::string& name : input_names(model)) {
    graph.input({name, DType::kI32, axes});
    rows.add(name, has_choices ? graph.add("Flatten", {name}, {attribute("axis", 2)}) : name);
  }
  const auto function = [&](const Named<Tensor>& row, const Weights& weights) {
    return outputs_of(model, weights, as_batch(row, model.config.padding_id));
  };
  for (onnx::Translated& output :
       onnx::translate(graph, rows, weight_shapes(model.config, DType::kF32), function)) {
    if (has_choices) {
      output.port.axes[1] = axes[1];
      output.value =
          graph.add("Reshape", {output.value, graph.add("Shape", {kIds}, {attribute("end", 2)})});
    }
    graph.output(output.port, output.value);
  }
  return graph;
}

}  // namespace octavo
