#include "step/session.h"

#include <cmath>
#include <future>

#include "graph/autodiff.h"
#include "graph/fused_layer.h"

namespace octavo {
namespace {

// A layer and its gradients, on examples that cross a tile's edge, with empty tokens after them.
Tensors trial_layer(const Tensors& /*none*/) {
  constexpr int64_t kTokens = 128, kWidth = 256, kHeads = 4, kExamples = 3, kLength = 39,
                    kReach = 30;
  int draws = 0;
  const auto random = [&](const Dims& dims, double most) {
    const Tensor bits = fold(fold(iota(DType::kU32, element_count(dims)), ++draws), 0);
    return reshape((convert(bits, DType::kF32) * 0x1p-31 - 1) * most, dims);
  };
  const Tensor index = reshape(iota(DType::kI32, kTokens), {1, kTokens});
  const Tensor example = index / kLength;
  const Places places{select(less(example, kExamples), example, -1), index - example * kLength};
  const Dropout dropout{fold(convert(index, DType::kU32), 1), 0.25F};

  const Dims table{2 * kLength - 1, kHeads, kWidth / kHeads};
  const Tensors in{random({1, kTokens, kWidth}, 1),
                   random({3 * kWidth, kWidth}, 0.15),
                   random({3 * kWidth}, 0.5),
                   random({kWidth, kWidth}, 0.15),
                   random({kWidth}, 1),
                   random({kWidth}, 1),
                   random({kWidth}, 1),
                   random(table, 1),
                   random(table, 1)};
  const Tensor attended = self_attention(
      {in[0], in[1], in[2]},
      {kHeads, places, kReach, dropout, {}, {.keys = in[7], .queries = in[8], .scale = 0.6}});
  const Tensor normal =
      residual_norm(in[0], {attended, in[3], in[4]}, dropout, {in[5], in[6], 1e-5F});
  const Tensor out = widen(gelu(Projection{normal, in[3], in[4]}));
  return concat({{out}, grad(sum(out * random(out.dims(), 1)), in)});
}

}  // namespace

std::string cuda_kernels_fault(const Devices& devices) try {
  const auto compile = [&](bool kernels) {
    Target target = devices.hardware().target;
    target.kernels = kernels;
    if (!kernels) target.precision = DType::kF32;
    return devices.compile(trace_program({.name = "trial"}, target, trial_layer));
  };
  const bool in_turn = devices.hardware().compiles_together();
  auto plain = std::async(in_turn ? std::launch::deferred : std::launch::async, compile, false);
  const Executable fused = compile(true);
  const Buffers expected = plain.get()({}), actual = fused({});

  // Four times the type's epsilon, which is over four times the error that rounding makes.
  const double limit = devices.hardware().target.precision == DType::kBF16 ? 0x1p-5 : 0x1p-8;
  for (size_t i = 0; i < actual.size(); ++i) {
    const double error = relative_error(actual[i].download(), expected[i].download());
    if (std::isnan(error) || error > limit) {
      return fmt::format("in a trial they were off by {:.2g}, where rounding explains {:.2g}",
                         error, limit);
    }
  }
  return "";
} catch (const Error& error) {
  try {  // After a fault in a kernel, a GPU serves this process no more.
    devices.upload(Array::scalar(0.0F)).download();
  } catch (const Error&) {
    throw Error("Octavo's kernels have failed on this GPU: {}\npass --kernels off", error.what());
  }
  return error.what();
}

}  // namespace octavo
