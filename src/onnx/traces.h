// Octavo's graphs have static shapes. To learn how a graph depends on the length, it is traced at
// several, and each integer in it is fitted to them. Private to onnx/.
#pragma once

#include <array>
#include <optional>

#include "graph/tensor.h"

namespace octavo::onnx {

// Three settle a Size, and the fourth proves it. At none of them does attention work in bands.
constexpr std::array<int64_t, 4> kTracedLengths{1201, 1202, 1203, 1204};

template <class T>
using AtEachLength = std::array<T, kTracedLengths.size()>;

// fixed + linear x length + square x length x length
struct Size {
  int64_t fixed = 0, linear = 0, square = 0;

  // Throws if the values are no such function.
  static Size through(const AtEachLength<int64_t>& values);

  int64_t at(int64_t length) const { return fixed + (linear + square * length) * length; }
  bool varies() const { return linear != 0 || square != 0; }
  bool operator==(const Size&) const = default;
};
using Sizes = std::vector<Size>;

constexpr Size kOne{1}, kLength{0, 1};

Size product_of(const Sizes& sizes);

// The tensors that stand in one place of the traces.
class Traced {
 public:
  explicit Traced(AtEachLength<Tensor> each) : each_(std::move(each)) {}

  // That of the first trace, for all that does not depend on the length.
  const Tensor& tensor() const { return each_[0]; }
  const Node& node() const { return tensor().node(); }

  Sizes dims() const;
  // The integers of one of its node's attributes.
  Sizes sizes(std::string_view attribute) const;
  Dims integers(std::string_view attribute) const;
  // Of a constant: its elements, and if it is one whole number that varies, that.
  std::vector<double> elements() const;
  std::optional<Size> varying_number() const;

  std::vector<Traced> inputs() const;
  std::vector<Traced> results() const;
  AtEachLength<Function> region() const;

 private:
  AtEachLength<Tensor> each_;
};

// The first result of each node, oldest first. Throws if the traces differ in their operations.
std::vector<Traced> nodes_of(const AtEachLength<Function>& traces);
std::vector<Traced> parameters_of(const AtEachLength<Function>& traces);
std::vector<Traced> results_of(const AtEachLength<Function>& traces);

}  // namespace octavo::onnx
