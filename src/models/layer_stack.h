// The encoder: its layers in turn, as loops where that is asked for, and the last one cut short.
#pragma once

#include "models/encoder.h"

namespace octavo {

// The `period` layers from `first` on, `repeats` times over. More than once, they are a loop.
struct LayerRun {
  size_t first = 0;
  size_t period = 1;
  size_t repeats = 1;

  size_t end() const { return first + period * repeats; }
};

// The layers that work on every token: all of them, or all but the last if the head reads only the
// first token of each example.
std::vector<LayerRun> layer_runs(const ModelConfig& config);

class Encoder {
 public:
  // `config` must outlive this object.
  Encoder(const Weights& weights, const ModelConfig& config);

  // The output for every token: [rows, length, width].
  Tensor all_tokens(const Batch& batch, const Noise& noise) const;
  // The same of the embeddings, of each layer, and last of the whole. The layers must not be loops.
  Tensors all_states(const Batch& batch, const Noise& noise) const;
  // The output for the first of each example, at less cost: [slots, width].
  Tensor first_tokens(const Batch& batch, const Noise& noise) const;

  const Tensor& word_table() const { return embeddings_.words(); }

 private:
  Weights weights_of(size_t layer) const;
  // The tokens after all of layer_runs. `states` gets those before each run.
  Hidden through(const Batch& batch, const Noise& noise, Tensors* states = nullptr) const;
  Tensor loop(const LayerRun& run, const Hidden& in, const Noise& noise) const;
  // A layer like that at `index`, with these weights.
  Tensor layer(size_t index, const Weights& weights, const Stream& in, const Noise& noise) const;

  const ModelConfig& config_;
  Embeddings embeddings_;
  Weights layers_;
  std::optional<Convolution> convolution_;
  LayerNorm final_norm_;
};

}  // namespace octavo
