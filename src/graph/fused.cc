#include "graph/fused.h"

#include <numbers>

#include "graph/autodiff.h"
#include "graph/kernel_call.h"
#include "graph/portable.h"
#include "graph/program.h"

namespace octavo {
namespace {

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

Tensor product(std::string_view equation, const Tensor& a, const Tensor& b) {
  const DType type = is_narrow(current_target().precision) ? current_target().precision : a.type();
  return einsum(equation, convert(a, type), convert(b, type));
}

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
    const KernelSettings settings{{"rounds", current_target().dense_rounds ? 1 : 0}};
    const auto if_frozen = [settings](const Tensors& in, const Tensors& /*y*/, const Tensors& dy) {
      return call_kernel({"dense_input_gradient", {dy[0], in[1]}, {in[0].shape()}, settings});
    };
    return reshape(
        differentiable_kernel("dense", {rows, weight, bias}, result, settings, if_frozen), dims);
  }
  // With the rows' own axes, a TPU can write the result in whatever layout its reader wants.
  const std::string rows = std::string("abcdefgh").substr(0, x.rank() - 1);
  return product(rows + "i,oi->" + rows + "o", x, weight) + bias;
}

Tensor gelu(const Tensor& x) {
  if (is_portable()) return kept_whole(kGeluOp, {x});
  if (use_kernel(x)) return differentiable_kernel("gelu", {x}, x.shape());
  // With a rule of its own, a loop keeps x alone for the gradient.
  return with_rule({x * normal_below(x)}, {x}, [](auto& x, auto&, auto& dy) {
    return Tensors{dy[0] * (normal_below(x[0]) + x[0] * normal_density(x[0]))};
  })[0];
}

Tensor tanh_gelu(const Tensor& x) {
  if (is_portable()) return kept_whole(kTanhGeluOp, {x});
  constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi, kBend = 0.044715;
  const auto gate = [](const Tensor& x) {
    return 0.5 + 0.5 * tanh(kSlope * x * (1 + kBend * x * x));
  };
  return with_rule({x * gate(x)}, {x}, [gate](auto& in, auto&, auto& dy) {
    const Tensor &x = in[0], g = gate(x);
    return Tensors{dy[0] * (g + 2 * kSlope * x * g * (1 - g) * (1 + 3 * kBend * x * x))};
  })[0];
}

Tensor layer_norm(const Tensor& x, const Tensor& scale, const Tensor& bias, float epsilon) {
  require_shapes("layer_norm", scale.dims() == Dims{x.dim(-1)} && bias.dims() == scale.dims(),
                 {x, scale, bias});
  if (use_kernel(x)) {
    return differentiable_kernel("layer_norm", {x, scale, bias}, x.shape(), {{"epsilon", epsilon}});
  }
  if (is_portable()) return kept_whole(kLayerNormOp, {x, scale, bias}, epsilon);
  return normalise(x, epsilon) * scale + bias;
}

Tensor less_row_max(const Tensor& x) { return x - stop_gradient(row_max(x)); }

Tensor softmax(const Tensor& x) {
  if (is_portable()) return kept_whole(kSoftmaxOp, {x});
  const Tensor weights = exp(less_row_max(x));
  return weights / row_sum(weights);
}

Tensor log_softmax(const Tensor& x) {
  const Tensor shifted = less_row_max(x);
  return shifted - log(row_sum(exp(shifted)));
}

}  // namespace octavo
