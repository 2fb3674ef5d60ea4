// The transformer encoder of every family, over packed examples.
#pragma once

#include "batch/packing.h"
#include "graph/fused_layer.h"
#include "models/layer_runs.h"
#include "models/layers.h"

namespace octavo {

// Some tokens on their way through the encoder.
struct Stream {
  Tensor x;  // [rows, length, width]
  Places places;
  Tensor picks;  // If they are only some of the tokens, where they lie among all.
};

class Embeddings {
 public:
  Embeddings(const Weights& weights, const ModelConfig& config);
  Stream operator()(const Packed& batch, const Noise& noise) const;

 private:
  const ModelConfig& config_;
  Tensor words_, positions_, token_types_;
  LayerNorm norm_;
};

class SelfAttention {
 public:
  SelfAttention(const Weights& weights, const ModelConfig& config, const LayerConfig& layer);

  // What the tokens of `in` gather from those of `context`.
  Projection operator()(const Stream& in, const Stream& context, const Noise& noise) const;

 private:
  Tensor with_one_product(const Stream& in, const Stream& context, const Noise& noise) const;
  Tensor with_three_products(const Stream& in, const Stream& context, const Noise& noise) const;
  Dropout dropout(const Noise& noise, const Places& queries) const;

  const ModelConfig& config_;
  LayerConfig layer_;
  Dense query_, key_, value_, output_;
};

class EncoderLayer {
 public:
  EncoderLayer(const Weights& weights, const ModelConfig& config, size_t index);

  // The next values of the tokens of `in`, which attend to those of `context`.
  Tensor operator()(const Stream& in, const Stream& context, const Noise& noise) const;

 private:
  Projection feed_forward(const Tensor& x, const Dropout& dropout) const;

  const ModelConfig& config_;
  SelfAttention attention_;
  LayerNorm attention_norm_;
  Dense up_, down_;
  LayerNorm feed_forward_norm_;
};

class Encoder {
 public:
  // `config` must outlive this object.
  Encoder(const Weights& weights, const ModelConfig& config);

  // The output for every token: [rows, length, width].
  Tensor all_tokens(const Packed& batch, const Noise& noise) const;
  // And for the first of each example, at less cost: [slots, width].
  Tensor first_tokens(const Packed& batch, const Noise& noise) const;

 private:
  // The tokens after all of layer_runs.
  Stream through(const Packed& batch, const Noise& noise) const;
  Tensor loop(const LayerRun& run, const Stream& in, const Noise& noise) const;
  // A layer like that at `index`, with these weights.
  Tensor layer(size_t index, const Tensors& weights, const Stream& in, const Noise& noise) const;

  const ModelConfig& config_;
  Embeddings embeddings_;
  std::vector<Tensors> layers_;  // The weights of each.
  LayerNorm final_norm_;
};

}  // namespace octavo
