#include "models/encoder.h"

#include "models/adapters.h"

namespace octavo {
namespace {

struct LayerDropout {
  LayerDropout(const Noise& tokens, const DropoutRates& rates)
      : attended(tokens.dropout(kAttended, rates.attended)),
        output(tokens.dropout(kFeedForwardOutput, rates.output)),
        inner(tokens.dropout(kFeedForwardInner, rates.inner)) {}

  Dropout attended, output, inner;
};

}  // namespace

EncoderLayer::EncoderLayer(const Weights& weights, const ModelConfig& config, size_t index)
    : config_(config), attention_(weights, config, config.layers[index]) {
  const EncoderNames& names = config.family->names;
  const bool has_bias = config.has_bias.feed_forward;
  // The first layer's input has just been through the embeddings' norm.
  if (!config.is_pre_norm || index > 0) {
    attention_norm_ = config.norm(weights / names.attention_norm);
  }
  const int64_t inner = config.feed_forward, gates = config.is_gated ? inner : 0;
  up_ = adapted_dense(weights, names.up, {inner + gates, config.width}, has_bias, config);
  down_ = adapted_dense(weights, names.down, {config.width, inner}, has_bias, config);
  feed_forward_norm_ = config.norm(weights / names.feed_forward_norm);
}

// A Projection is a dense layer not yet multiplied, so that a GPU can fuse what follows.
Tensor EncoderLayer::operator()(const Stream& in, const Noise& noise) const {
  const Noise tokens = noise.fork(in.places);
  const LayerDropout dropout(tokens, config_.dropout);
  if (config_.is_pre_norm) {
    const Tensor x = in.x + dropout.attended(attention_(in.normalised(attention_norm_), noise)());
    return x + dropout.output(feed_forward(feed_forward_norm_(x), tokens, dropout.inner)());
  }
  // Each is norm(x + dropout(branch)).
  const Tensor x = residual_norm(in.x, attention_(in, noise), dropout.attended, attention_norm_);
  return residual_norm(x, feed_forward(x, tokens, dropout.inner), dropout.output,
                       feed_forward_norm_);
}

Projection EncoderLayer::feed_forward(const Tensor& x, const Noise& tokens,
                                      const Dropout& dropout) const {
  const Projection inner = project(up_, x, tokens);
  if (config_.is_gated) {
    const Tensors halves = split(inner(), 2);  // GeGLU (Shazeer, 2020).
    return project(down_, dropout(activate(halves[0], config_.activation) * halves[1]), tokens);
  }
  const bool fuses = config_.activation == Activation::kGelu;
  return project(down_, dropout(fuses ? gelu(inner) : activate(inner(), config_.activation)),
                 tokens);
}

Convolution::Convolution(const Weights& weights, const ModelConfig& config) : config_(config) {
  const Weights own = weights / "conv";
  filters_.weight = own.get_filters("weight", config.width, config.width, config.convolution.size);
  filters_.bias = own.get("bias", {config.width}, WeightSpec::Role::kBias);
  norm_ = config.norm(weights / "LayerNorm");
}

Tensor Convolution::operator()(const Stream& in, const Tensor& result, const Noise& noise) const {
  const Tensor &x = in.context().x, &examples = in.context().places.examples;
  const int64_t size = config_.convolution.size, length = x.dim(1);
  Tensors neighbours;
  for (int64_t i = 0; i < size; ++i) {
    const auto shifted = [&](const Tensor& t) {
      return slice(pad(t, size / 2, size / 2, 1), i, length, 1);
    };
    const Tensor is_own = unsqueeze(equal(shifted(examples), examples), -1);
    neighbours.push_back(unsqueeze(select(is_own, shifted(x), 0), -1));
  }
  const Tensor all = reshape(concatenate(neighbours), {x.dim(0), length, -1});
  const Dropout dropout = noise.fork(in.places).dropout(kConvolved, config_.dropout.output);
  const Tensor mixed = dropout(filters_(in.picks ? pick(all, in.picks) : all));
  return norm_(result + activate(mixed, config_.convolution.activation));
}

Stream Stream::normalised(const LayerNorm& norm) const {
  Stream normal = *this;
  normal.x = norm(x);
  if (all) normal.all->x = norm(all->x);
  return normal;
}

Tensor pick(const Tensor& x, const Tensor& picks) {
  return take_rows(reshape(x, {-1, x.dim(-1)}), picks);
}

}  // namespace octavo
