// A function of one text, as ONNX nodes that serve a batch of any size and length. No text can
// affect another's result, since the function never sees two.
#pragma once

#include "onnx/graph.h"

namespace octavo::onnx {

// The names that Optimum knows.
constexpr const char* kBatchAxis = "batch_size";
constexpr const char* kLengthAxis = "sequence_length";

// `row` has the text's integers: [length] each. It is traced portably.
using TextFunction = std::function<Named<Tensor>(const Named<Tensor>& row, const Weights& weights)>;

struct Translated {
  Port port;  // Its first axis is the batch.
  std::string value;
};

// `rows` are values of the graph: [batch, length] each.
std::vector<Translated> translate(Graph& graph, const Named<std::string>& rows,
                                  const Named<Shape>& weights, const TextFunction& function);

}  // namespace octavo::onnx
