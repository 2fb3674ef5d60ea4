// The tensors of one text, as ONNX values that serve a batch of texts. Private to onnx/.
#pragma once

#include "onnx/graph.h"
#include "onnx/traces.h"

namespace octavo::onnx {

struct Value {
  std::string name;
  // A broadcast is put off, since most readers do it themselves. So these may have 1 in place of
  // the tensor's size, and without a batch they may lack its first axes.
  Sizes dims;
  // Whether it depends on the text. It then has the batch as a further axis, before `dims`.
  bool is_batched = false;

  // ONNX's number for one of the tensor's axes.
  int64_t axis(int64_t own) const { return own + (is_batched ? 1 : 0); }
  Dims axes(Dims own) const;
  Port port(DType type) const;
};
using Values = std::vector<Value>;

Names names_of(const Values& values);

// Adds the nodes that compute sizes and change shapes.
class Shaper {
 public:
  // `rows` is any value of the shape [batch, length]. `graph` must outlive this object.
  Shaper(Graph& graph, std::string rows) : graph_(graph), rows_(std::move(rows)) {}

  // As a vector, and as a scalar.
  std::string list(const Sizes& sizes);
  std::string number(const Size& size);

  // With any broadcast carried out.
  Value filled(const Value& x, const Sizes& dims);
  // These take a value that is filled. The first repeats it for each text, unless it has a batch.
  Value batched(const Value& x);
  Value reshaped(const Value& x, const Sizes& dims);
  Value transposed(const Value& x, const Dims& order);

 private:
  std::string size_of_rows(int64_t axis);
  std::string computed(const Size& size);

  Graph& graph_;
  std::string rows_;
};

}  // namespace octavo::onnx
