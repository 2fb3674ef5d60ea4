// The parts from which encoders and heads are built.
#pragma once

#include <optional>

#include "graph/fused.h"
#include "models/weights.h"

namespace octavo {

// The randomness of some tokens. A token's key comes from the step's key, its example's number in
// the step, and its position, so no mask depends on where the example was packed.
class Noise {
 public:
  // None, as in evaluation.
  Noise() = default;
  explicit Noise(Tensor keys) : keys_(std::move(keys)) {}

  explicit operator bool() const { return static_cast<bool>(keys_); }

  // Independent randomness for each value of `counters`.
  Noise fork(const Operand& counters) const { return keys_ ? Noise(fold(keys_, counters)) : *this; }
  Noise fork(const Places& tokens) const { return fork(tokens.examples).fork(tokens.positions); }
  Dropout dropout(int site, std::optional<float> rate) const {
    return keys_ && rate ? Dropout{fold(keys_, site), *rate} : Dropout{};
  }

 private:
  Tensor keys_;
};

inline Tensor bias_or_zeros(const Weights& weights, int64_t size, bool has_bias) {
  return has_bias ? weights.get("bias", {size}, WeightSpec::Role::kBias)
                  : full({DType::kF32, {size}}, 0);
}

// What LoRA (Hu et al., 2022) adds to a dense layer's result. Without `down`, it gives no tensor.
struct Adapter {
  Tensor operator()(const Tensor& x, const Noise& tokens) const {
    if (!down) return {};
    const auto times = [](const Tensor& rows, const Tensor& matrix) {
      return dense(rows, matrix, full({DType::kF32, {matrix.dim(0)}}, 0));
    };
    return times(scale * times(tokens.dropout(site, rate)(widen(x)), down), up);
  }

  Tensor down, up;  // [rank, in] and [out, rank]
  double scale = 1;
  int site = 0;  // Of its dropout.
  float rate = 0;
};

struct Dense {
  Dense() = default;
  Dense(const Weights& weights, int64_t in, int64_t out, bool has_bias = true)
      : weight(weights.get("weight", {out, in}, WeightSpec::Role::kMatrix)),
        bias(bias_or_zeros(weights, out, has_bias)) {}

  explicit operator bool() const { return static_cast<bool>(weight); }
  // Only an adapter reads the noise, which is that of x's rows.
  Tensor operator()(const Tensor& x, const Noise& tokens = {}) const {
    const Tensor y = dense(x, weight, bias), added = adapter(x, tokens);
    return added ? y + added : y;
  }

  Tensor weight, bias;
  Adapter adapter;
};

struct LayerNorm : Norm {
  // None: it leaves its input as it is.
  LayerNorm() = default;
  LayerNorm(const Weights& weights, int64_t width, float epsilon = 1e-5F, bool has_bias = true)
      : Norm{weights.get("weight", {width}, WeightSpec::Role::kNormScale),
             bias_or_zeros(weights, width, has_bias), epsilon} {}

  Tensor operator()(const Tensor& x) const {
    return scale ? layer_norm(x, scale, bias, epsilon) : x;
  }
};

}  // namespace octavo
