// The parts of every family's transformer encoder, over packed examples. layer_stack.h runs them.
#pragma once

#include "batch/packing.h"
#include "graph/fused_layer.h"
#include "models/config.h"

namespace octavo {

// The rows of the relative table for each distance, in the order that RelativeTerms has them.
struct Distances {
  Tensor rows;    // [2 n - 1]: their numbers.
  Tensor values;  // [2 n - 1, heads or width]
};

// The states of some tokens.
struct Hidden {
  Tensor x;  // [rows, length, width]
  Places places;
  Distances from_queries, from_keys;  // With relative positions.

  Hidden with(Tensor next) const { return {std::move(next), places, from_queries, from_keys}; }
};

// The tokens that a layer computes. They attend to each other, unless they are only some of `all`.
struct Stream : Hidden {
  std::optional<Hidden> all;
  Tensor picks;  // Where they then lie among those.

  const Hidden& context() const { return all ? *all : *this; }
  Stream normalised(const LayerNorm& norm) const;
};

// Those of x's tokens that `picks` names, counted through its rows.
Tensor pick(const Tensor& x, const Tensor& picks);

class Embeddings {
 public:
  Embeddings(const Weights& weights, const ModelConfig& config);
  Hidden operator()(const Batch& batch, const Noise& noise) const;
  const Tensor& words() const { return words_; }

 private:
  Distances distances(int64_t row_length, bool from_queries) const;

  const ModelConfig& config_;
  Tensor words_, positions_, token_types_, relative_table_;
  LayerNorm norm_, relative_norm_;
  Dense projection_;
};

class SelfAttention {
 public:
  SelfAttention(const Weights& weights, const ModelConfig& config, const AttentionSpec& spec);
  Projection operator()(const Stream& in, const Noise& noise) const;

 private:
  Tensor with_one_product(const Hidden& in, const Noise& noise) const;
  Tensor with_three_products(const Stream& in, const Noise& noise) const;
  RelativeTerms relative_terms(const Hidden& in, const Noise& noise) const;
  Dropout dropout(const Noise& noise, const Places& queries) const;

  const ModelConfig& config_;
  AttentionSpec spec_;
  Dense query_, key_, value_, output_, relative_query_, relative_key_;
};

class EncoderLayer {
 public:
  EncoderLayer(const Weights& weights, const ModelConfig& config, size_t index);
  // The next value of in.x.
  Tensor operator()(const Stream& in, const Noise& noise) const;

 private:
  Projection feed_forward(const Tensor& x, const Noise& tokens, const Dropout& dropout) const;

  const ModelConfig& config_;
  SelfAttention attention_;
  LayerNorm attention_norm_;
  Dense up_, down_;
  LayerNorm feed_forward_norm_;
};

// DeBERTa-v2's mixing of neighbouring tokens, which stays within each example.
class Convolution {
 public:
  Convolution(const Weights& weights, const ModelConfig& config);
  // From the first layer's input and result, the second's input.
  Tensor operator()(const Stream& in, const Tensor& result, const Noise& noise) const;

 private:
  const ModelConfig& config_;
  Dense filters_;
  LayerNorm norm_;
};

// The places of a layer's dropout. Their numbers go into the random keys.
enum DropoutSite {
  kAttentionWeights,
  kAttended,
  kFeedForwardOutput,
  kFeedForwardInner,
  kRelativeTable,
  kConvolved,
  kFirstAdapter
};

inline Projection project(const Dense& layer, const Tensor& x, const Noise& tokens) {
  return {x, layer.weight, layer.bias, layer.adapter(x, tokens)};
}

}  // namespace octavo
