// Multi-head attention (Vaswani et al., 2017), with queries, keys and values from one product or
// three, and with rotary or relative positions.
#include <cmath>

#include "models/adapters.h"
#include "models/encoder.h"

namespace octavo {
namespace {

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
Hidden in_one_row(const Hidden& in) {
  return {reshape(in.x, {1, -1, in.x.dim(-1)}),
          {reshape(in.places.examples, {1, -1}), reshape(in.places.positions, {1, -1})}};
}

// Of one input, which is as wide as each result.
Projection side_by_side(const Projection& q, const Projection& k, const Projection& v) {
  Projection all{q.x, concatenate({q.weight, k.weight, v.weight}, 0),
                 concatenate({q.bias, k.bias, v.bias})};
  const auto added = [](const Projection& of) {
    return of.added ? of.added : full({DType::kF32, of.x.dims()}, 0);
  };
  if (q.added || k.added || v.added) all.added = concatenate({added(q), added(k), added(v)});
  return all;
}

}  // namespace

SelfAttention::SelfAttention(const Weights& weights, const ModelConfig& config,
                             const AttentionSpec& spec)
    : config_(config), spec_(spec) {
  const EncoderNames& names = config.family->names;
  const auto dense = [&](std::string_view name, int64_t parts = 1) {
    return name.empty() ? Dense()
                        : adapted_dense(weights, name, {parts * config.width, config.width},
                                        config.has_bias.attention, config);
  };
  query_ = dense(names.query, names.key.empty() ? 3 : 1);
  key_ = dense(names.key);
  value_ = dense(names.value);
  output_ = dense(names.attention_output);
  const RelativePositions& relative = config.relative;
  if (relative.makes_keys) {
    relative_key_ = relative.shares_projections ? key_ : dense(names.relative_key);
  }
  if (relative.makes_queries) {
    relative_query_ = relative.shares_projections ? query_ : dense(names.relative_query);
  }
}

Projection SelfAttention::operator()(const Stream& in, const Noise& noise) const {
  const bool joins = current_target().joins_work();
  if (!joins && !config_.relative) {
    return project(output_, with_three_products(in, noise), noise.fork(in.places));
  }
  // Every token attends, even if few are wanted. That saves launches, and keeps the distances
  // between tokens those of their rows.
  const Hidden& all = in.context();
  const Tensor x = joins ? with_one_product(all, noise) : with_three_products({all}, noise);
  return project(output_, in.picks ? pick(x, in.picks) : x, noise.fork(in.places));
}

Tensor SelfAttention::with_one_product(const Hidden& in, const Noise& noise) const {
  const auto by = [&](const Dense& layer) { return project(layer, in.x, noise.fork(in.places)); };
  const Projection qkv = key_ ? side_by_side(by(query_), by(key_), by(value_)) : by(query_);
  SelfAttentionPlan plan{config_.heads, in.places, spec_.reach, dropout(noise, in.places)};
  if (spec_.rotary_base > 0) {
    plan.turn = [&](const Tensor& x) { return rotate(x, in.places.positions, spec_.rotary_base); };
  }
  plan.relative = relative_terms(in, noise);
  return self_attention(qkv, plan);
}

Tensor SelfAttention::with_three_products(const Stream& in, const Noise& noise) const {
  const Hidden context = in.all ? in_one_row(*in.all) : in.context();
  const auto by = [&](const Dense& layer, const Hidden& of) {
    return layer(of.x, noise.fork(of.places));
  };
  Tensors qkv = key_ ? Tensors{by(query_, in), by(key_, context), by(value_, context)}
                     : split(by(query_, context), 3);
  if (!key_ && in.picks) qkv[0] = split(by(query_, in), 3)[0];
  for (Tensor& x : qkv) x = reshape(x, {x.dim(0), x.dim(1), config_.heads, -1});
  if (spec_.rotary_base > 0) {
    qkv[0] = rotate(qkv[0], in.places.positions, spec_.rotary_base);
    qkv[1] = rotate(qkv[1], context.places.positions, spec_.rotary_base);
  }
  const AttentionMask mask{in.places, context.places, spec_.reach};
  return reshape(
      attention(qkv[0], qkv[1], qkv[2], mask, dropout(noise, in.places), relative_terms(in, noise)),
      in.x.dims());
}

// Disentangled attention (He et al., 2021), or MPNet's bias.
RelativeTerms SelfAttention::relative_terms(const Hidden& in, const Noise& noise) const {
  if (config_.relative.kind != RelativePositions::Kind::kEmbedding) {
    return {.bias = in.from_queries.values};
  }
  const auto projected = [&](const Dense& layer, const Distances& distances) {
    // A step's examples all lose the same elements of the table.
    const Noise rows = noise.fork(distances.rows);
    const Dropout dropout = rows.dropout(kRelativeTable, config_.dropout.embeddings);
    const Tensor x = layer ? layer(dropout(distances.values), rows) : zeros_like(distances.values);
    return reshape(x, {x.dim(0), config_.heads, -1});
  };
  const int terms = 1 + (relative_key_ ? 1 : 0) + (relative_query_ ? 1 : 0);
  return {.keys = projected(relative_key_, in.from_queries),
          .queries = projected(relative_query_, in.from_keys),
          .scale = 1 / std::sqrt(terms)};
}

Dropout SelfAttention::dropout(const Noise& noise, const Places& queries) const {
  return noise.fork(queries).dropout(kAttentionWeights, config_.dropout.attention);
}

}  // namespace octavo
