#include "graph/fused_cuda.h"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "base/arithmetic.h"
#include "graph/autodiff.h"
#include "graph/cuda_launch.h"
#include "graph/kernel_call.h"

namespace octavo::cuda {
namespace {

constexpr int64_t kWarp = 32, kWarpTokens = 16;  // As in cuda/tiles.cuh.
constexpr int64_t kColumns = 4;                  // Of a thread, as in cuda/rows.cuh.
constexpr int64_t kRows = 8, kDistanceUnit = 8;
constexpr const char* kHasRounded = "has_rounded";

std::string constant(std::string_view name, int64_t value) {
  return fmt::format("constexpr int {} = {}; ", name, value);
}
std::string constant(std::string_view name, float value) {
  return fmt::format("constexpr float {} = {}; ", name, value);
}

// Some adjacent elements of a tensor.
struct Part {
  Tensor whole;
  int64_t first = 0;
};

// Biases and scales are parts of one long vector, which the compiler would copy them out of.
Part as_part(const Tensor& x) {
  const Node& node = x.node();
  if (x.rank() == 1 && node.op == "stablehlo.concatenate") {
    Part start = as_part(node.inputs[0]);
    int64_t next = start.first;
    for (const Tensor& input : node.inputs) {
      const Part part = as_part(input);
      if (part.whole == input || part.whole != start.whole || part.first != next) return {x};
      next += input.dim(0);
    }
    return start;
  }
  if (x.rank() != 1 || !is_split(x)) return {x};
  Part part{node.inputs[0]};
  for (int i = 0; x.sibling(i) != x; ++i) part.first += x.sibling(i).dim(0);
  return part.first % kColumns == 0 ? part : Part{x};
}

Tensors call(CudaLaunch launch, Tensors inputs, const std::vector<Shape>& results) {
  launch.constants += fmt::format("constexpr bool kIsBf16 = {};", results[0].type == DType::kBF16);
  for (Tensor& input : inputs) {
    const Part part = as_part(input);
    launch.offsets.push_back(part.first * static_cast<int64_t>(size_of(input.type())));
    input = part.whole;
  }
  return call_kernel({.name = "cuda",
                      .inputs = inputs,
                      .results = results,
                      .text = nlohmann::json(launch).dump()});
}

CudaLaunch gradient_of(CudaLaunch launch) {
  launch.kernel += "_gradient";
  return launch;
}

Tensor keys_of(const Dropout& dropout, int64_t tokens) {
  return dropout.rate > 0 ? reshape(dropout.keys, {tokens}) : full({DType::kU32, {tokens}}, 0);
}

// [tokens, 2]: where each token's example begins and ends. An empty token's does both at itself.
Tensor spans_of(const Places& places) {
  const Tensor positions = reshape(places.positions, {-1});
  const Tensor own = iota(DType::kI32, positions.dim(0));
  const Tensor is_empty = less(reshape(places.examples, {-1}), 0);
  const Tensor first = select(is_empty, own, own - positions);
  const Tensor after = unsqueeze(select(is_empty, own, own + 1), -1);
  return concatenate(
      {unsqueeze(first, -1), take_rows(max_rows(zeros_like(after), first, after), first)});
}

// What each token adds to its products at each distance, as Distances in cuda/attention.cu has it.
Tensor terms_by_distance(const Tensor& qkv, const Tensor& bias, const SelfAttentionPlan& plan,
                         double scale) {
  const RelativeTerms& relative = plan.relative;
  const auto aligned = [&](const Tensor& table) {
    return rounded(pad(table, 0, round_up(table.dim(0), kDistanceUnit) - table.dim(0), 0));
  };
  const int64_t tokens = qkv.dim(0), both = qkv.dim(1) / 3 * 2;
  if (relative.bias) {  // It is spread in fp32, so that its gradient is summed in that.
    const Tensor table = widen(transpose(aligned(relative.bias * (1 / scale)), {1, 0}));
    return rounded(broadcast_to(unsqueeze(table, 1), {plan.heads, tokens, table.dim(1)}));
  }
  const Tensor x = widen(slice(qkv, 0, both, 1)) + slice(bias, 0, both, 0);
  return einsum("ths,dhs->htd", reshape(rounded(x), {tokens, 2 * plan.heads, -1}),
                aligned(concatenate({relative.keys, relative.queries}, 1)), /*rounds=*/true);
}

}  // namespace

bool takes(const Tensor& x, int64_t width) {
  const Target& target = current_target();
  return target.joins_work() && target.kernels && width % (kWarp * kColumns) == 0 &&
         x.shape().elements() / x.dim(-1) % kRows == 0;
}

Tensor rounded(const Tensor& x) {
  return x.node().attributes == kHasRounded ? x.node().inputs[0]
                                            : convert(x, current_target().precision);
}

Tensor attention(const Tensor& qkv, const Tensor& bias, const SelfAttentionPlan& plan) {
  constexpr int64_t kAnyReach = 1 << 30;
  const int64_t tokens = qkv.dim(0), width = qkv.dim(1) / 3, size = width / plan.heads;
  const double scale = plan.relative.scale / std::sqrt(size);
  const Tensors tables = plan.relative.tables();
  const Tensor terms = tables.empty() ? full({qkv.type(), {kDistanceUnit}}, 0)  // It is not read.
                                      : terms_by_distance(qkv, bias, plan, scale);
  const CudaLaunch forward{
      .file = "attention",
      .kernel = "attention",
      .constants = constant("kTile", kCudaTile) + constant("kHeads", plan.heads) +
                   constant("kSize", size) +
                   constant("kReach", plan.reach > 0 ? plan.reach : kAnyReach) +
                   constant("kScale", static_cast<float>(scale)) +
                   constant("kRate", plan.dropout.rate) + constant("kSides", std::ssize(tables)) +
                   constant("kFarthest", tables.empty() ? 0 : tables[0].dim(0) / 2) +
                   constant("kDistances", terms.dim(-1)),
      .blocks = {1, plan.heads, tokens / kCudaTile},
      .threads = kCudaTile / kWarpTokens * kWarp};
  CudaLaunch backward = gradient_of(forward);
  backward.blocks[0] = 2;  // One owns a tile's keys, and one its queries.

  const Tensors inputs{qkv, bias, spans_of(plan.places), keys_of(plan.dropout, tokens), terms};
  const Tensors results =
      call(forward, inputs, {{qkv.type(), {tokens, width}}, {DType::kF32, {plan.heads, tokens}}});
  return with_rule(results, inputs, [=](const Tensors& x, const Tensors& y, const Tensors& dy) {
    const Tensors d =
        call(backward, concat({x, y, {dy[0]}}),
             {x[0].shape(), {DType::kF32, {tokens / kWarpTokens, 3 * width}}, x[4].shape()});
    return Tensors{d[0], sum(d[1], {0}), {}, {}, d[2]};
  })[0];
}

Tensor gelu(const Tensor& product, const Tensor& bias) {
  const int64_t blocks = product.dim(0) / kRows, width = product.dim(1);
  const int64_t threads = std::gcd(width / kColumns, 4 * kWarp);
  const CudaLaunch forward{.file = "gelu",
                           .kernel = "gelu",
                           .constants = constant("kWidth", width) + constant("kRows", kRows),
                           .blocks = {blocks, width / kColumns / threads, 1},
                           .threads = threads};
  const Tensors inputs{product, bias};
  return with_rule(call(forward, inputs, {product.shape()}), inputs,
                   [=](const Tensors& x, const Tensors&, const Tensors& dy) {
                     const Tensors d = call(gradient_of(forward), concat({x, dy}),
                                            {x[0].shape(), {DType::kF32, {blocks, width}}});
                     return Tensors{d[0], sum(d[1], {0})};
                   })[0];
}

Tensor residual_norm(const Tensor& product, const Tensor& bias, const Tensor& residual,
                     const Dropout& dropout, const Norm& norm) {
  const int64_t tokens = product.dim(0), width = product.dim(1);
  const CudaLaunch forward{.file = "residual_norm",
                           .kernel = "residual_norm",
                           .constants = constant("kWidth", width) + constant("kRows", kRows) +
                                        constant("kEpsilon", norm.epsilon) +
                                        constant("kRate", dropout.rate),
                           .blocks = {tokens, 1, 1},
                           .threads = width / kColumns};
  CudaLaunch backward = gradient_of(forward);
  backward.blocks[0] = tokens / kRows;

  const Tensors inputs{product, bias, residual, norm.scale, norm.bias, keys_of(dropout, tokens)};
  const Tensors results =
      call(forward, inputs,
           {{product.type(), residual.dims()}, residual.shape(), {DType::kF32, {tokens, 2}}});
  const Tensors y =
      with_rule(results, inputs, [=](const Tensors& x, const Tensors& y, const Tensors& dy) {
        const Tensors d =
            call(backward, {x[0], x[1], x[2], x[3], x[5], y[2], dy[0], dy[1]},
                 {x[0].shape(), x[2].shape(), {DType::kF32, {tokens / kRows, 3 * width}}});
        const Tensors vectors = split(sum(d[2], {0}), 3);
        return Tensors{d[0], vectors[0], d[1], vectors[1], vectors[2]};
      });
  return add_node({.op = kPassThroughOp,
                   .inputs = {y[0], y[1]},
                   .shapes = {residual.shape()},
                   .attributes = kHasRounded,
                   .rule = [](auto&, auto&, auto& dy) {
                     return Tensors{{}, dy[0]};
                   }})[0];
}

}  // namespace octavo::cuda
