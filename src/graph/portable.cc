#include "graph/portable.h"

#include "graph/program.h"

namespace octavo {

bool is_portable() { return current_target().is_portable; }

Tensor kept_whole(const char* op, const Tensors& inputs, float setting) {
  return add_node({.op = op,
                   .inputs = inputs,
                   .shapes = {inputs[0].shape()},
                   .attributes = fmt::to_string(setting)})[0];
}

Tensors whole_scan(const Function& step, const Tensors& carry, const Tensors& xs) {
  std::vector<Shape> shapes = shapes_of(step.results);
  for (size_t i = carry.size(); i < shapes.size(); ++i) {
    shapes[i].dims.insert(shapes[i].dims.begin(), xs[0].dim(0));
  }
  const Tensors captured(step.parameters.begin() + std::ssize(carry) + std::ssize(xs),
                         step.parameters.end());
  return add_node(
      {.op = kScanOp,
       .inputs = concat({carry, xs, captured}),
       .shapes = shapes,
       .attributes = fmt::format("carries = [{}], slices = [{}]", carry.size(), xs.size()),
       .regions = {step}});
}

}  // namespace octavo
