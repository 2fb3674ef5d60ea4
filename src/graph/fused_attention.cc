// Attention's plain definition, and the call of its CPU kernel.
#include <cmath>

#include "base/arithmetic.h"
#include "graph/dropout_hash.h"
#include "graph/fused.h"
#include "graph/kernel_call.h"
#include "graph/portable.h"

namespace octavo {
namespace {

constexpr int64_t kBandQueries = 128;

int64_t band_keys(int64_t reach) { return kBandQueries + round_up(2 * reach, kBandQueries); }

// Turns a number for each token and distance into one for each pair of tokens, with no gather: rows
// that are read one element short begin one element further left each. Pairs that are n or more
// apart get numbers of no meaning.
// [rows, heads, length, 2 n - 1] -> [rows, heads, length, length]
Tensor by_pairs(const Tensor& x) {
  const int64_t length = x.dim(2), n = (x.dim(3) + 1) / 2, width = length + n - 1;
  const Tensor flat = reshape(pad(x, 0, width + 1 - x.dim(3), 3), {x.dim(0), x.dim(1), -1});
  const Tensor shifted = slice(flat, n - 1, length * width, 2);
  return slice(reshape(shifted, {x.dim(0), x.dim(1), length, width}), 0, length, 3);
}

// [rows, heads, queries, keys]. Whatever can be is done to the operands, which are smaller.
Tensor scores_of(const Tensor& q, const Tensor& k, const RelativeTerms& relative, double scale) {
  const Tensor scaled = q * scale;
  Tensor scores = product("rqhs,rkhs->rhqk", scaled, k);
  if (const Tensor& bias = relative.bias) {
    const Tensor by_distance = unsqueeze(transpose(bias, {1, 0}), 1);
    return scores + by_pairs(broadcast_to(by_distance, {1, q.dim(2), q.dim(1), bias.dim(0)}));
  }
  if (!relative.keys) return scores;
  const Tensor of_queries = product("rqhs,dhs->rhqd", scaled, relative.keys);
  const Tensor of_keys = product("rkhs,dhs->rhkd", k, relative.queries * scale);
  return scores + by_pairs(of_queries) + transpose(by_pairs(of_keys), {0, 1, 3, 2});
}

// Computes the score of every pair in a row, and then masks them.
Tensor attend_in_rows(const Tensor& unmasked, const Tensor& v, const AttentionMask& mask,
                      const Dropout& dropout) {
  const auto along_queries = [](const Tensor& x) { return reshape(x, {x.dim(0), 1, -1, 1}); };
  const auto along_keys = [](const Tensor& x) { return reshape(x, {x.dim(0), 1, 1, -1}); };
  Tensor visible = equal(along_queries(mask.queries.examples), along_keys(mask.keys.examples));
  if (mask.reach > 0) {
    const Tensor offset = along_queries(mask.queries.positions) - along_keys(mask.keys.positions);
    visible = visible & less(abs(offset), static_cast<double>(mask.reach + 1));
  }
  const Tensor scores = unmasked + select(visible, full({unmasked.type(), {}}, 0), kMasked);
  if (is_portable()) return product("rhqk,rkhs->rqhs", softmax(scores), v);
  Tensor weights = exp(less_row_max(scores));
  const Tensor totals = transpose(row_sum(weights), {0, 2, 1, 3});
  if (dropout.rate > 0) {
    const Tensor head = reshape(iota(DType::kI32, v.dim(2)), {-1, 1, 1});
    const Tensor counters = head * dropout_hash::kHeadStride + along_keys(mask.keys.positions);
    weights = select(Dropout{unsqueeze(dropout.keys, 1), dropout.rate}.drops(counters), 0, weights);
  }
  const Tensor is_empty = less(reshape(mask.queries.examples, {v.dim(0), -1, 1, 1}), 0);
  return product("rhqk,rkhs->rqhs", weights, v) * select(is_empty, 0, dropout.scale() / totals);
}

// [rows, length, ...] -> [rows x length / kBandQueries, kBandQueries, ...]
Tensor in_bands(const Tensor& x) {
  Dims dims = x.dims();
  dims[0] = -1;
  dims[1] = kBandQueries;
  return reshape(x, dims);
}

// The same, but each band also has the tokens that its own can reach.
Tensor in_wide_bands(const Tensor& x, int64_t reach, double beyond = 0) {
  const int64_t width = band_keys(reach);
  const Tensor padded = pad(x, reach, width - kBandQueries - reach, 1, beyond);
  Tensors parts;
  for (int64_t first = 0; first < width; first += kBandQueries) {
    parts.push_back(in_bands(slice(padded, first, x.dim(1), 1)));
  }
  return concatenate(parts, 1);
}

// Each band of queries is a row of its own, so the cost grows as the length does.
Tensor attend_in_bands(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionMask& mask,
                       Dropout dropout, double scale) {
  const int64_t reach = mask.reach;
  const auto& [examples, positions] = mask.keys;
  const AttentionMask bands{{in_bands(examples), in_bands(positions)},
                            {in_wide_bands(examples, reach, -1), in_wide_bands(positions, reach)},
                            reach};
  if (dropout.rate > 0) dropout.keys = in_bands(dropout.keys);
  const Tensor scores = scores_of(in_bands(q), in_wide_bands(k, reach), {}, scale);
  return reshape(attend_in_rows(scores, in_wide_bands(v, reach), bands, dropout), q.dims());
}

Tensor attend_by_kernel(const Tensors& qkv, const AttentionMask& mask, const Dropout& dropout,
                        RelativeTerms relative, double scale) {
  const Tensor& examples = mask.queries.examples;
  const Tensor keys = dropout.rate > 0 ? dropout.keys : full({DType::kU32, examples.dims()}, 0);
  if (relative.bias) relative.bias = relative.bias * (1 / scale);  // It scales the whole sum.
  std::string name = "attention";
  if (relative.bias) name = "biased_attention";
  if (relative.keys) name = "disentangled_attention";
  return differentiable_kernel(
      name, concat({qkv, relative.tables(), {examples, mask.keys.examples, keys}}), qkv[0].shape(),
      {{"rate", dropout.rate},
       {"reach", static_cast<float>(mask.reach)},
       {"scale", static_cast<float>(scale)}});
}

}  // namespace

Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionMask& mask,
                 const Dropout& dropout, const RelativeTerms& relative) {
  const Dims queries{q.dim(0), q.dim(1)};
  require_shapes("attention",
                 k.dims() == Dims{q.dim(0), k.dim(1), q.dim(2), q.dim(3)} &&
                     v.shape() == k.shape() && mask.queries.examples.dims() == queries &&
                     mask.keys.examples.dims() == Dims{k.dim(0), k.dim(1)} &&
                     (dropout.rate == 0 || dropout.keys.dims() == queries),
                 {q, k, v, mask.queries.examples, mask.keys.examples});
  const bool are_same_tokens = mask.queries.examples == mask.keys.examples;
  const Tensors tables = relative.tables();
  for (const Tensor& table : tables) {
    Dims dims{tables[0].dim(0), q.dim(2)};
    if (relative.keys) dims.push_back(q.dim(3));
    require_shapes(
        "attention",
        are_same_tokens && table.dims() == dims && dims[0] % 2 == 1 && dims[0] < 2 * q.dim(1),
        {q, k, table});
  }

  const double scale = relative.scale / std::sqrt(q.dim(3));
  if (use_kernel(q)) return attend_by_kernel({q, k, v}, mask, dropout, relative, scale);
  if (are_same_tokens && tables.empty() && plain_keys(q.dim(1), mask.reach) < q.dim(1)) {
    return attend_in_bands(q, k, v, mask, dropout, scale);
  }
  return attend_in_rows(scores_of(q, k, relative, scale), v, mask, dropout);
}

int64_t plain_keys(int64_t length, int64_t reach) {
  const bool pays = reach > 0 && length % kBandQueries == 0 && length >= 2 * band_keys(reach);
  return pays ? band_keys(reach) : length;
}

}  // namespace octavo
