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

Tensor pick(const Tensor& x, const Tensor& picks) {
  return take_rows(reshape(x, {-1, x.dim(-1)}), picks);
}

Stream only_first_tokens(const Stream& in, const Packed& batch) {
  const Tensor examples = unsqueeze(batch.slot_examples, 0);
  const Tensor picks = unsqueeze(batch.first_tokens, 0);
  return {pick(in.x, picks), {examples, zeros_like(examples)}, picks};
}

Projection project(const Dense& layer, const Tensor& x) { return {x, layer.weight, layer.bias}; }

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
    : config_(config), layer_(layer) {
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

Projection SelfAttention::operator()(const Stream& in, const Stream& context,
                                     const Noise& noise) const {
  if (current_target().joins_work()) return project(output_, with_one_product(in, context, noise));
  return project(output_, with_three_products(in, in.picks ? in_one_row(context) : context, noise));
}

// It spends arithmetic to save launches: every token attends, even if few are wanted.
Tensor SelfAttention::with_one_product(const Stream& in, const Stream& context,
                                       const Noise& noise) const {
  Projection qkv = project(query_, context.x);
  if (key_) {
    qkv.weight = concatenate({query_.weight, key_.weight, value_.weight}, 0);
    qkv.bias = concatenate({query_.bias, key_.bias, value_.bias});
  }
  SelfAttentionPlan plan{config_.heads, context.places, layer_.reach,
                         dropout(noise, context.places)};
  if (layer_.rotary_base > 0) {
    plan.turn = [&](const Tensor& x) {
      return rotate(x, context.places.positions, layer_.rotary_base);
    };
  }
  const Tensor all = self_attention(qkv, plan);
  return in.picks ? pick(all, in.picks) : all;
}

Tensor SelfAttention::with_three_products(const Stream& in, const Stream& context,
                                          const Noise& noise) const {
  Tensors qkv = key_ ? Tensors{query_(in.x), key_(context.x), value_(context.x)}
                     : split(query_(context.x), 3);
  if (!key_ && in.picks) qkv[0] = split(query_(in.x), 3)[0];
  for (Tensor& x : qkv) x = reshape(x, {x.dim(0), x.dim(1), config_.heads, -1});
  if (layer_.rotary_base > 0) {
    qkv[0] = rotate(qkv[0], in.places.positions, layer_.rotary_base);
    qkv[1] = rotate(qkv[1], context.places.positions, layer_.rotary_base);
  }
  const AttentionMask mask{in.places, context.places, layer_.reach};
  return reshape(attention(qkv[0], qkv[1], qkv[2], mask, dropout(noise, in.places)), in.x.dims());
}

Dropout SelfAttention::dropout(const Noise& noise, const Places& queries) const {
  return noise.fork(queries).dropout(0, config_.dropout.attention);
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
  const Dropout attended = tokens.dropout(1, rates.attended);
  const Dropout output = tokens.dropout(2, rates.output), inner = tokens.dropout(3, rates.inner);

  if (config_.is_pre_norm) {
    const Stream normal{attention_norm_(in.x), in.places, in.picks};
    const Stream all = in.picks ? Stream{attention_norm_(context.x), context.places} : normal;
    const Tensor x = in.x + attended(attention_(normal, all, noise)());
    return x + output(feed_forward(feed_forward_norm_(x), inner)());
  }
  const Tensor x = residual_norm(in.x, attention_(in, context, noise), attended, attention_norm_);
  return residual_norm(x, feed_forward(x, inner), output, feed_forward_norm_);
}

Projection EncoderLayer::feed_forward(const Tensor& x, const Dropout& dropout) const {
  if (!config_.is_gated) return project(down_, dropout(gelu(project(up_, x))));
  const Tensors halves = split(project(up_, x)(), 2);  // GeGLU (Shazeer, 2020).
  return project(down_, dropout(gelu(halves[0]) * halves[1]));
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
  const Tensor x = layer(only_first_tokens(all, batch), all, noise.fork(last + 1));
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
