#include "graph/fused_layer.h"

#include <bit>
#include <numeric>

#include "graph/autodiff.h"
#include "graph/cuda_launch.h"
#include "graph/fused_cuda.h"

namespace octavo {
namespace {

Tensor as_rows(const Tensor& x) { return reshape(x, {-1, x.dim(-1)}); }

// With the leading axes of `x`.
Tensor like(const Tensor& x, const Tensor& rows) {
  Dims dims = x.dims();
  dims.back() = -1;
  return reshape(rows, dims);
}

Tensor narrow_product(const Projection& of) {
  const Tensor product = einsum("ti,oi->to", as_rows(cuda::rounded(of.x)), cuda::rounded(of.weight),
                                /*rounds=*/true);
  return of.added ? product + as_rows(convert(of.added, product.type())) : product;
}

Tensors turned_heads(const Projection& qkv, const SelfAttentionPlan& plan) {
  Tensors parts = split(qkv(), 3);
  for (Tensor& x : parts) x = reshape(x, {x.dim(0), x.dim(1), plan.heads, -1});
  return plan.turn ? Tensors{plan.turn(parts[0]), plan.turn(parts[1]), parts[2]} : parts;
}

}  // namespace

Tensor Projection::operator()() const {
  if (!current_target().joins_work()) {
    return added ? dense(x, weight, bias) + added : dense(x, weight, bias);
  }
  const Tensor product = like(x, narrow_product(*this));
  // The bias's gradient is summed from the rounded values, which the products need anyway.
  return with_rule({widen(product) + bias}, {product, bias}, [](auto& x, auto&, auto& dy) {
    const Tensor rounded = barrier({convert(dy[0], x[0].type())})[0];
    Dims rows(rounded.rank() - 1);
    std::iota(rows.begin(), rows.end(), 0);
    return Tensors{rounded, sum(widen(rounded), rows)};
  })[0];
}

bool has_attention_kernel(const Target& target, int64_t head_size) {
  const bool suits_gpu =
      head_size >= 16 && head_size <= 128 && std::has_single_bit(static_cast<uint64_t>(head_size));
  return target.kernels && (!target.is_gpu || suits_gpu);
}

Tensor self_attention(const Projection& qkv, const SelfAttentionPlan& plan) {
  const Target& target = current_target();
  const int64_t width = qkv.weight.dim(0) / 3, tokens = qkv.x.dim(0) * qkv.x.dim(1);
  if (!target.is_gpu || !has_attention_kernel(target, width / plan.heads) ||
      tokens % kCudaTile != 0) {
    const Tensors x = turned_heads(qkv, plan);
    const AttentionMask mask{plan.places, plan.places, plan.reach};
    return like(qkv.x, attention(x[0], x[1], x[2], mask, plan.dropout, plan.relative));
  }
  if (!plan.turn) return like(qkv.x, cuda::attention(narrow_product(qkv), qkv.bias, plan));
  const Tensor turned = reshape(concatenate(turned_heads(qkv, plan), 2), {tokens, -1});
  return like(qkv.x, cuda::attention(cuda::rounded(turned), zeros_like(qkv.bias), plan));
}

Tensor gelu(const Projection& inner) {
  if (!cuda::takes(inner.x, inner.weight.dim(0))) return gelu(inner());
  return like(inner.x, cuda::gelu(narrow_product(inner), inner.bias));
}

Tensor residual_norm(const Tensor& residual, const Projection& branch, const Dropout& dropout,
                     const Norm& norm) {
  constexpr int64_t kWidest = 2048;  // A block has too few registers for more.
  if (!cuda::takes(branch.x, residual.dim(-1)) || residual.dim(-1) > kWidest) {
    return layer_norm(residual + dropout(branch()), norm.scale, norm.bias, norm.epsilon);
  }
  return cuda::residual_norm(narrow_product(branch), branch.bias, residual, dropout, norm);
}

}  // namespace octavo
