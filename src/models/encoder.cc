#include "models/encoder.h"

#include <cmath>

#include "graph/autodiff.h"
#include "graph/control.h"

namespace octavo {
namespace {

using Role = WeightSpec::Role;

// As in PyTorch, the padding token's rows learn nothing, even where a text spells it out.
Tensor take_rows_but_padding(const Tensor& table, const Tensor& indices, const Packed& batch) {
  const Tensor rows = take_rows(table, indices);
  return select(unsqueeze(equal(batch.tokens, UsedRows::kPaddingRow), -1), stop_gradient(rows),
                rows);
}

// Rotary positions (Su et al., 2021): elements i and i + size / 2 turn by an angle that grows with
// the position. x: [rows, length, heads, size]
Tensor rotate(const Tensor& x, const Tensor& positions, double base) {
  const int64_t half = x.dim(-1) / 2;
  const Tensor speed = exp(iota(DType::kF32, half) * (-std::log(base) / static_cast<double>(half)));
  const Tensor angle = reshape(convert(positions, DType::kF32), {x.dim(0), x.dim(1), 1, 1}) * speed;
  const Tensor c = cos(angle), s = sin(angle);
  const Tensors halves = split(x, 2);
  return concatenate({halves[0] * c - halves[1] * s, halves[1] * c + halves[0] * s});
}

// The tokens of all rows, as one row.
Stream in_one_row(const Stream& in) {
  return {reshape(in.x, {1, -1, in.x.dim(-1)}),
          {reshape(in.places.examples, {1, -1}), reshape(in.places.positions, {1, -1})}};
}

Stream only_first_tokens(const Stream& in, const Packed& batch) {
  const Tensor examples = unsqueeze(batch.slot_examples, 0);
  return {take_rows(reshape(in.x, {-1, in.x.dim(-1)}), unsqueeze(batch.first_tokens, 0)),
          {examples, zeros_like(examples)}};
}

}  // namespace

Embeddings::Embeddings(const Weights& weights, const ModelConfig& config) : config_(config) {
  const EncoderNames& names = config.family->names;
  const auto table = [&](std::string_view name, int64_t rows, Role role) {
    return name.empty() ? Tensor() : (weights / name).get("weight", {rows, config.width}, role);
  };
  words_ = table(names.words, config.vocabulary, Role::kWordTable);
  positions_ = table(names.positions, config.positions, Role::kMatrix);
  token_types_ = table(names.token_types, config.token_types, Role::kMatrix);
  norm_ = config.norm(weights / names.embedding_norm);
}

Stream Embeddings::operator()(const Packed& batch, const Noise& noise) const {
  Tensor x = take_rows_but_padding(words_, batch.tokens, batch);
  if (token_types_) x = x + take_rows(token_types_, minimum(batch.types, config_.token_types - 1));
  if (config_.counts_from_padding) {
    x = x + take_rows_but_padding(positions_, batch.counts + config_.padding_id, batch);
  } else if (positions_) {
    x = x + take_rows(positions_, batch.positions);
  }
  const Places places{batch.examples, batch.positions};
  return {noise.fork(places).dropout(0, config_.dropout.embeddings)(norm_(x)), places};
}

SelfAttention::SelfAttention(const Weights& weights, const ModelConfig& config,
                             const LayerConfig& layer)
    : heads_(config.heads), layer_(layer) {
  const EncoderNames& names = config.family->names;
  const auto dense = [&](std::string_view name, int64_t parts = 1) {
    return name.empty() ? Dense()
                        : Dense(weights / name, config.width, parts * config.width,
                                config.has_bias.attention);
  };
  query_ = dense(names.query, names.key.empty() ? 3 : 1);
  key_ = dense(names.key);
  value_ = dense(names.value);
  output_ = dense(names.attention_output);
}

Tensors SelfAttention::project(const Tensor& in, const Tensor& context) const {
  if (key_) return {query_(in), key_(context), value_(context)};
  Tensors qkv = split(query_(context), 3);
  if (in != context) qkv[0] = split(query_(in), 3)[0];
  return qkv;
}

Tensor SelfAttention::operator()(const Stream& in, const Stream& context,
                                 const Dropout& dropout) const {
  Tensors qkv = project(in.x, context.x);
  for (Tensor& x : qkv) x = reshape(x, {x.dim(0), x.dim(1), heads_, -1});
  if (layer_.rotary_base > 0) {
    qkv[0] = rotate(qkv[0], in.places.positions, layer_.rotary_base);
    qkv[1] = rotate(qkv[1], context.places.positions, layer_.rotary_base);
  }
  const AttentionMask mask{in.places, context.places, layer_.reach};
  return output_(reshape(attention(qkv[0], qkv[1], qkv[2], mask, dropout), in.x.dims()));
}

EncoderLayer::EncoderLayer(const Weights& weights, const ModelConfig& config, size_t index)
    : config_(config), attention_(weights, config, config.layers[index]) {
  const EncoderNames& names = config.family->names;
  const bool has_bias = config.has_bias.feed_forward;
  // The first layer's input has just been through the embeddings' norm.
  if (!config.is_pre_norm || index > 0) {
    attention_norm_ = config.norm(weights / names.attention_norm);
  }
  up_ = {weights / names.up, config.width, (config.is_gated ? 2 : 1) * config.feed_forward,
         has_bias};
  down_ = {weights / names.down, config.feed_forward, config.width, has_bias};
  feed_forward_norm_ = config.norm(weights / names.feed_forward_norm);
}

Tensor EncoderLayer::operator()(const Stream& in, const Stream& context, const Noise& noise) const {
  const Noise tokens = noise.fork(in.places);
  const DropoutRates& rates = config_.dropout;
  const auto attend = [&](const Tensor& x, const Tensor& to) {
    return tokens.dropout(1, rates.attended)(
        attention_({x, in.places}, {to, context.places}, tokens.dropout(0, rates.attention)));
  };
  const auto transform = [&](const Tensor& x) {
    return tokens.dropout(2, rates.output)(feed_forward(x, tokens.dropout(3, rates.inner)));
  };

  if (config_.is_pre_norm) {
    const Tensor normal = attention_norm_(in.x);
    const Tensor x = in.x + attend(normal, context.x == in.x ? normal : attention_norm_(context.x));
    return x + transform(feed_forward_norm_(x));
  }
  const Tensor x = attention_norm_(in.x + attend(in.x, context.x));
  return feed_forward_norm_(x + transform(x));
}

Tensor EncoderLayer::feed_forward(const Tensor& x, const Dropout& dropout) const {
  if (!config_.is_gated) return down_(dropout(gelu(up_(x))));
  const Tensors halves = split(up_(x), 2);  // GeGLU (Shazeer, 2020).
  return down_(dropout(gelu(halves[0]) * halves[1]));
}

Encoder::Encoder(const Weights& weights, const ModelConfig& config)
    : config_(config), embeddings_(weights, config), layers_(config.layers.size()) {
  const EncoderNames& names = config.family->names;
  int64_t level = 1;
  for (size_t i = 0; i < layers_.size(); ++i) {
    const Weights own = weights.at_level(level++) / names.layers / std::to_string(i);
    const EncoderLayer listed(own.noting(layers_[i]), config, i);
  }
  if (!names.final_norm.empty()) {
    final_norm_ = config.norm(weights.at_level(level) / names.final_norm);
  }
}

Tensor Encoder::all_tokens(const Packed& batch, const Noise& noise) const {
  return final_norm_(through(batch, noise).x);
}

Tensor Encoder::first_tokens(const Packed& batch, const Noise& noise) const {
  const size_t last = layers_.size() - 1;
  const Stream all = through(batch, noise);
  // Nothing reads the other tokens after the last layer, so there they give only keys and values.
  const EncoderLayer layer(Weights::in_order(layers_[last]), config_, last);
  const Tensor x = layer(only_first_tokens(all, batch), in_one_row(all), noise.fork(last + 1));
  return reshape(final_norm_(x), {-1, x.dim(-1)});
}

Stream Encoder::through(const Packed& batch, const Noise& noise) const {
  Stream all = embeddings_(batch, noise.fork(0));
  for (const LayerRun& run : layer_runs(config_)) {
    all.x = run.repeats > 1 ? loop(run, all, noise)
                            : layer(run.first, layers_[run.first], all, noise.fork(run.first + 1));
  }
  return all;
}

Tensor Encoder::loop(const LayerRun& run, const Stream& in, const Noise& noise) const {
  const size_t first = run.first, period = run.period;
  Tensors stacks{iota(DType::kI32, static_cast<int64_t>(run.repeats)) * period + first};
  for (size_t i = first; i < first + period; ++i) {
    for (size_t weight = 0; weight < layers_[i].size(); ++weight) {
      Tensors alike;
      for (size_t j = i; j < run.end(); j += period) alike.push_back(layers_[j][weight]);
      stacks.push_back(stack(alike));
    }
  }
  const auto body = [&](const Tensors& carry, const Tensors& slices) {
    TensorReader slice(slices);
    Tensor index = slice.one();
    Tensor x = carry[0];
    for (size_t i = first; i < first + period; ++i) {
      index = index + 1;
      x = layer(i, slice.take(layers_[i].size()), {x, in.places}, noise.fork(index));
    }
    return Scanned{.carry = {x}};
  };
  return scan(body, {in.x}, stacks).carry[0];
}

Tensor Encoder::layer(size_t index, const Tensors& weights, const Stream& in,
                      const Noise& noise) const {
  const EncoderLayer layer(Weights::in_order(weights), config_, index);
  const auto body = [&](const Tensors& x) {
    return Tensors{layer({x[0], in.places}, {x[0], in.places}, noise)};
  };
  return (config_.form.recomputes ? recompute(body, {in.x}) : body({in.x}))[0];
}

}  // namespace octavo
