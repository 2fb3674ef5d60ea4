#include "graph/autodiff.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "graph/ops.h"

namespace octavo {
namespace {

// The running sum of the gradient that has reached each tensor.
class GradientSums {
 public:
  void add(const Tensor& x, const Tensor& dx) {
    if (!dx || !is_float(x.type())) return;
    if (dx.shape() != x.shape()) {
      throw Error("grad: a result of {} is {}, but its gradient is {}", x.node().op,
                  to_string(x.shape()), to_string(dx.shape()));
    }
    const auto [entry, is_first] = sums_.emplace(x, dx);
    if (!is_first) entry->second = entry->second + dx;
  }

  bool reached(const Tensors& xs) const {
    return std::ranges::any_of(xs, [&](const Tensor& x) { return sums_.contains(x); });
  }

  Tensors of(Tensors xs) const {
    for (Tensor& x : xs) x = sums_.contains(x) ? sums_.at(x) : zeros_like(x);
    return xs;
  }

 private:
  std::map<Tensor, Tensor> sums_;
};

// The nodes on a path from `xs` to `ys`, newest first, each with the rule that it needs.
std::vector<std::pair<Tensor, const Rule*>> nodes_between(const Tensors& xs, const Tensors& ys) {
  std::set<Tensor> varying(xs.begin(), xs.end());
  const auto varies = [&](const Tensor& x) { return varying.contains(x); };
  std::vector<std::pair<Tensor, const Rule*>> nodes;
  for (const Tensor& first : walk(Function{xs, ys}).nodes) {
    const Node& node = first.node();
    if (!node.rule || std::ranges::none_of(node.inputs, varies)) continue;
    for (const Tensor& result : results_of(first)) varying.insert(result);
    const bool spares =
        node.first_rule && std::none_of(node.inputs.begin() + 1, node.inputs.end(), varies);
    nodes.emplace_back(first, spares ? &node.first_rule : &node.rule);
  }
  std::ranges::reverse(nodes);
  return nodes;
}

}  // namespace

Tensors pull_back(const Tensors& ys, const Tensors& xs, const Tensors& dys) {
  GradientSums gradients;
  for (size_t i = 0; i < ys.size(); ++i) gradients.add(ys[i], dys.at(i));
  for (const auto& [first, rule] : nodes_between(xs, ys)) {
    const Node& node = first.node();
    const Tensors results = results_of(first);
    if (!gradients.reached(results)) continue;
    const Tensors dxs = (*rule)(node.inputs, results, gradients.of(results));
    for (size_t i = 0; i < dxs.size(); ++i) gradients.add(node.inputs.at(i), dxs[i]);
  }
  return gradients.of(xs);
}

Tensors grad(const Tensor& y, const Tensors& xs) {
  if (y.rank() != 0) throw Error("grad: expected a scalar, got {}", to_string(y.shape()));
  return pull_back({y}, xs, {full(y.shape(), 1)});
}

Tensors with_rule(const Tensors& ys, const Tensors& xs, Rule rule) {
  Node node{.op = kPassThroughOp, .inputs = concat({xs, ys}), .shapes = shapes_of(ys)};
  if (rule) {
    node.rule = [rule = std::move(rule), count = xs.size()](auto& x, auto& y, auto& dy) {
      return rule(TensorReader(x).take(count), y, dy);
    };
  }
  return add_node(std::move(node));
}

Tensor stop_gradient(const Tensor& x) { return with_rule({x}, {}, nullptr)[0]; }

}  // namespace octavo
