// The encoder with a head, as transformers' ...ForSequenceClassification and its kin.
#pragma once

#include "base/random.h"
#include "models/layer_stack.h"

namespace octavo {

class Model {
 public:
  // `config` must outlive this object.
  Model(const Weights& weights, const ModelConfig& config);

  // Logits: [slots, outputs], or for each token [rows x length, outputs]. Each window of an
  // example has the logits of the whole. A masked-LM head gives the scores of word_head.h, or in a
  // portable trace every token's logits.
  Tensor operator()(const Batch& batch, const Noise& noise) const;

 private:
  Tensor logits(const Batch& batch, const Noise& noise) const;
  Tensor module_logits(const Batch& batch, const Noise& noise) const;
  Tensor pooled(const Tensor& x, const Batch& batch) const;
  Tensor transform(const Tensor& x) const;
  Tensor head(Tensor x, const Noise& noise) const;

  const ModelConfig& config_;
  Encoder encoder_;
  Head custom_;
  Tensors module_weights_;
  Dense scorer_, score_;  // Of attention pooling.
  Dense hidden_;
  LayerNorm norm_;
  Dense output_;
};

// Each vector of the last axis at a length of 1. One of zeros stays so.
Tensor unit_length(const Tensor& x);

// What a custom `part` has given, if it has the shape that it must.
Tensor checked(Tensor result, const Dims& dims, std::string_view part);

std::vector<WeightSpec> weight_specs(const ModelConfig& config);
Named<Shape> weight_shapes(const ModelConfig& config, DType precision);
Parameters parameters_of(const ModelConfig& config,
                         const std::function<WeightRule(const WeightSpec&)>& rule_of);

// What the model reads of its examples. `epoch` is for training, where some are drawn anew in each.
BatchFields model_fields(const ModelConfig& config, const std::optional<Random>& epoch = {});

// The rows of its word table that the model needs for those tokens.
UsedRows rows_used(const ModelConfig& config, const TokenStore& tokens);

// The same model with its word table cut down to `rows`.
ModelConfig cut_down(ModelConfig config, const UsedRows& rows);

}  // namespace octavo
