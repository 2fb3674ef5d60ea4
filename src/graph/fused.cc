#include "graph/fused.h"

#include <cmath>
#include <numbers>

#include "graph/autodiff.h"
#include "graph/dropout_hash.h"
#include "graph/kernel_call.h"
#include "graph/program.h"

namespace octavo {
namespace {

Tensor less_row_max(const Tensor& x) { return x - stop_gradient(row_max(x)); }

// A product of operands that are rounded to the target's precision.
Tensor product(std::string_view equation, const Tensor& a, const Tensor& b) {
  const DType type = is_narrow(current_target().precision) ? current_target().precision : a.type();
  return einsum(equation, convert(a, type), convert(b, type));
}

Tensor normal_below(const Tensor& x) { return 0.5 + 0.5 * erf(x * (std::numbers::sqrt2 / 2)); }

Tensor normal_density(const Tensor& x) {
  return exp(-0.5 * x * x) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
}

// Gives each row mean 0 and variance 1. The two sums of this gradient take one pass over the rows,
// where those that the chain rule finds wait for each other.
Tensor normalise(const Tensor& x, float epsilon) {
  const Tensor centred = x - row_mean(x);
  const Tensor factor = rsqrt(row_mean(centred * centred) + epsilon);
  return with_rule({centred * factor, factor}, {x}, [](auto&, auto& y, auto& dy) {
    return Tensors{(dy[0] - row_mean(dy[0]) - y[0] * row_mean(dy[0] * y[0])) * y[1]};
  })[0];
}

}  // namespace

Tensor dense(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  Dims dims = x.dims();
  dims.back() = weight.dim(0);
  require_shapes("dense",
                 weight.dims() == Dims{dims.back(), x.dim(-1)} && bias.dims() == Dims{dims.back()},
                 {x, weight, bias});
  require_shapes("dense", element_count(x.dims()) > 0 && dims.back() > 0, {x, weight, bias});
  if (use_kernel(x)) {
    const Tensor rows = reshape(x, {-1, x.dim(-1)});
    const Shape result{x.type(), {rows.dim(0), dims.back()}};
    return reshape(differentiable_kernel("dense", {rows, weight, bias}, result), dims);
  }
  // With the rows' own axes, a TPU can write the result in whatever layout its reader wants.
  const std::string rows = std::string("abcdefgh").substr(0, x.rank() - 1);
  return product(rows + "i,oi->" + rows + "o", x, weight) + bias;
}

Tensor gelu(const Tensor& x) {
  if (use_kernel(x)) return differentiable_kernel("gelu", {x}, x.shape());
  // With a rule of its own, a loop keeps x alone for the gradient.
  return with_rule({x * normal_below(x)}, {x}, [](auto& x, auto&, auto& dy) {
    return Tensors{dy[0] * (normal_below(x[0]) + x[0] * normal_density(x[0]))};
  })[0];
}

Tensor layer_norm(const Tensor& x, const Tensor& scale, const Tensor& bias, float epsilon) {
  require_shapes("layer_norm", scale.dims() == Dims{x.dim(-1)} && bias.dims() == scale.dims(),
                 {x, scale, bias});
  if (use_kernel(x)) {
    return differentiable_kernel("layer_norm", {x, scale, bias}, x.shape(), {{"epsilon", epsilon}});
  }
  return normalise(x, epsilon) * scale + bias;
}

Tensor softmax(const Tensor& x) {
  const Tensor weights = exp(less_row_max(x));
  return weights / row_sum(weights);
}

Tensor log_softmax(const Tensor& x) {
  const Tensor shifted = less_row_max(x);
  return shifted - log(row_sum(exp(shifted)));
}

Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionMask& mask,
                 const Dropout& dropout) {
  const Dims queries{q.dim(0), q.dim(1)};
  require_shapes("attention",
                 k.dims() == Dims{q.dim(0), k.dim(1), q.dim(2), q.dim(3)} &&
                     v.shape() == k.shape() && mask.queries.examples.dims() == queries &&
                     mask.keys.examples.dims() == Dims{k.dim(0), k.dim(1)} &&
                     (dropout.rate == 0 || dropout.keys.dims() == queries),
                 {q, k, v, mask.queries.examples, mask.keys.examples});
  if (use_kernel(q)) {
    const Tensor keys = dropout.rate > 0 ? dropout.keys : full({DType::kU32, queries}, 0);
    return differentiable_kernel(
        "attention", {q, k, v, mask.queries.examples, mask.keys.examples, keys}, q.shape(),
        {{"rate", dropout.rate}, {"reach", static_cast<float>(mask.reach)}});
  }

  // These broadcast against the scores: [rows, heads, queries, keys].
  const auto along_queries = [](const Tensor& x) { return reshape(x, {x.dim(0), 1, -1, 1}); };
  const auto along_keys = [](const Tensor& x) { return reshape(x, {x.dim(0), 1, 1, -1}); };
  Tensor visible = equal(along_queries(mask.queries.examples), along_keys(mask.keys.examples));
  if (mask.reach > 0) {
    const Tensor offset = along_queries(mask.queries.positions) - along_keys(mask.keys.positions);
    visible = visible & less(abs(offset), static_cast<double>(mask.reach + 1));
  }

  // Whatever can be is done to the queries or to the result, which are smaller than the scores.
  const Tensor scores = product("rqhs,rkhs->rhqk", q * (1 / std::sqrt(q.dim(3))), k) +
                        select(visible, full({q.type(), {}}, 0), kMasked);
  Tensor weights = exp(less_row_max(scores));
  const Tensor totals = transpose(row_sum(weights), {0, 2, 1, 3});
  if (dropout.rate > 0) {
    const Tensor head = reshape(iota(DType::kI32, q.dim(2)), {-1, 1, 1});
    const Tensor counters = head * dropout_hash::kHeadStride + along_keys(mask.keys.positions);
    weights = select(Dropout{unsqueeze(dropout.keys, 1), dropout.rate}.drops(counters), 0, weights);
  }
  const Tensor is_empty = less(reshape(mask.queries.examples, {q.dim(0), -1, 1, 1}), 0);
  return product("rhqk,rkhs->rqhs", weights, v) * select(is_empty, 0, dropout.scale() / totals);
}

}  // namespace octavo
