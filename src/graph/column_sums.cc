// Rewrites a graph so that a GPU sums all its biases' gradients in a few launches.
#include <map>

#include "graph/autodiff.h"
#include "graph/program.h"
#include "graph/reductions.h"

namespace octavo {
namespace {

bool is_column_sum(const Tensor& x) {
  const Node& node = x.node();
  return node.op == "stablehlo.reduce" && x.rank() == 1 &&
         node.regions[0].results[0].node().op == "stablehlo.add" &&
         node.attributes.ends_with(array_attribute(axes_between(0, node.inputs[0].rank() - 1)));
}

}  // namespace

Tensors join_column_sums(const Tensors& xs) {
  const auto is_end = [](const Tensor& x) { return x.rank() != 1 || !x.node().regions.empty(); };
  const Function last_steps{walk(xs, is_end).boundary, xs};
  Tensors ends = last_steps.parameters;
  // Values that were widened for the sum are joined as they were, or they would be stored wide.
  const auto terms_of = [](const Tensor* sum) {
    const Tensor& x = sum->node().inputs[0];
    const bool is_widened =
        x.node().op == "stablehlo.convert" && is_narrow(x.node().inputs[0].type());
    return is_widened ? x.node().inputs[0] : x;
  };
  std::map<std::pair<Dims, DType>, std::vector<Tensor*>> alike;
  for (Tensor& end : ends) {
    if (!is_column_sum(end)) continue;
    const Shape shape = terms_of(&end).shape();
    alike[{{shape.dims.begin(), shape.dims.end() - 1}, shape.type}].push_back(&end);
  }
  for (const auto& [kind, sums] : alike) {
    Tensors terms;
    Dims widths;
    for (const Tensor* one : sums) widths.push_back(terms.emplace_back(terms_of(one)).dim(-1));
    const Tensor all = sum(widen(concatenate(terms)), axes_between(0, std::ssize(kind.first)));
    TensorReader joined(split(all, widths, 0));
    for (Tensor* one : sums) *one = joined.one();
  }
  return last_steps(ends);
}

}  // namespace octavo
