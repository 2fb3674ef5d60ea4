// How a model names its weights. Its constructor is the one list of them: run against one source
// it yields their names and shapes, and against another it binds them to a program's inputs.
#pragma once

#include "graph/tensor.h"

namespace octavo {

struct WeightSpec {
  enum class Role { kMatrix, kBias, kNormScale, kWordTable };

  std::string name;  // As transformers saves it.
  Dims dims;
  Role role;
  // 0 in the embeddings, n in layer n counted from 1, and one more above the last. A model lists
  // its weights from the bottom up.
  int64_t level = 0;
  // A loop reads the like weights of its layers as one stack. This names the lowest of them.
  std::string stack;
  // Whether one product may read it together with the matrix before it.
  bool continues_product = false;
  // Where checkpoints give it a third axis, as they do a convolution, that is held within the
  // second.
  int64_t third_axis = 0;

  Dims stored_dims() const {
    return third_axis > 0 ? Dims{dims[0], dims[1] / third_axis, third_axis} : dims;
  }

  bool is_word_table() const { return role == Role::kWordTable; }
  // Or else a bias or a norm's scale.
  bool is_matrix() const { return dims.size() == 2; }
  // Products read a matrix in their own precision. The rest is always fp32.
  Shape shape(DType precision) const { return {is_matrix() ? precision : DType::kF32, dims}; }
};

// How one weight is trained.
struct WeightRule {
  bool is_frozen = false;  // No gradient is traced for it, and the optimiser keeps nothing of it.
  bool decays = true;
  float rate_scale = 1;  // Its learning rate over the run's.

  bool operator==(const WeightRule&) const = default;
};

struct Parameter : WeightSpec {
  WeightRule rule;
};
using Parameters = Named<Parameter>;

// Gives the value of the weight of that name. Only the word table comes in several pieces.
using WeightValues = std::function<void(const std::string& name, const PieceWriter& write)>;

// Any but that table.
inline Array whole_weight(const WeightValues& values, const std::string& name) {
  Array whole;
  values(name, [&](const Array& piece) { whole = piece; });
  return whole;
}

// A place in the checkpoint's tree of names.
class Weights {
 public:
  using Source = std::function<Tensor(const WeightSpec&)>;

  explicit Weights(Source source) : source_(std::move(source)) {}

  static Weights bound_to(Named<Tensor> tensors) {
    return Weights([all = std::make_shared<const Named<Tensor>>(std::move(tensors))](
                       const WeightSpec& spec) { return (*all)[spec.name]; });
  }

  // Those that `build` takes.
  static std::vector<WeightSpec> taken_by(const std::function<void(const Weights&)>& build) {
    std::vector<WeightSpec> specs;
    build(Weights([&](const WeightSpec& spec) {
      specs.push_back(spec);
      return Tensor();
    }));
    return specs;
  }

  Weights operator/(std::string_view name) const {
    Weights below = *this;
    below.prefix_.append(name).append(".");
    return below;
  }

  Weights at_level(int64_t level) const {
    Weights moved = *this;
    moved.level_ = level;
    return moved;
  }

  Tensor get(std::string_view name, Dims dims, WeightSpec::Role role) const {
    return source_({prefix_ + std::string(name), std::move(dims), role, level_});
  }

  // [out, in x size], which checkpoints have as [out, in, size].
  Tensor get_filters(std::string_view name, int64_t out, int64_t in, int64_t size) const {
    return source_({.name = prefix_ + std::string(name),
                    .dims = {out, in * size},
                    .role = WeightSpec::Role::kMatrix,
                    .level = level_,
                    .third_axis = size});
  }

 private:
  Source source_;
  std::string prefix_;
  int64_t level_ = 0;
};

}  // namespace octavo
