// Symbolic tensors: handles into an immutable graph of operations. Nothing here computes.
#pragma once

#include <compare>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/array.h"
#include "base/lists.h"

namespace octavo {

struct Node;

// One result of a node. A default-constructed tensor stands for "none".
class Tensor {
 public:
  Tensor() = default;
  Tensor(std::shared_ptr<const Node> node, int index) : node_(std::move(node)), index_(index) {}

  explicit operator bool() const { return node_ != nullptr; }
  const Node& node() const { return *node_; }
  Tensor sibling(int index) const { return {node_, index}; }

  const Shape& shape() const;
  DType type() const { return shape().type; }
  const Dims& dims() const { return shape().dims; }
  int rank() const { return static_cast<int>(dims().size()); }
  // A negative axis counts from the last.
  int64_t dim(int axis) const { return dims().at(axis < 0 ? axis + rank() : axis); }

  // Tensors compare by identity and sort by age, so a tensor comes after all that it depends on.
  bool operator==(const Tensor&) const = default;
  std::strong_ordering operator<=>(const Tensor& other) const;

 private:
  std::shared_ptr<const Node> node_;
  int index_ = 0;
};

using Tensors = std::vector<Tensor>;
using TensorReader = Reader<Tensor>;

// The part of a graph that leads from `parameters` to `results`.
struct Function {
  Tensors parameters;
  Tensors results;

  // Builds that part again, on other tensors.
  Tensors operator()(const Tensors& arguments) const;
};

// An operation's derivative. Given its inputs `x`, its results `y`, and the gradients `dy` of those
// results, returns the gradient of each input; missing entries are zero. A rule must not capture
// tensors, since it stays with its node when a Function is built again.
using Rule = std::function<Tensors(const Tensors& x, const Tensors& y, const Tensors& dy)>;

struct Node {
  std::string op;  // The StableHLO name, one of the two below, or one of portable.h's.
  Tensors inputs;
  std::vector<Shape> shapes;      // Of the results.
  std::string attributes;         // As MLIR text.
  std::vector<Function> regions;  // Each uses nothing but its parameters.
  Rule rule;                      // Empty where no gradient flows.
  Rule first_rule;      // If given, it spares work where only the first input needs a gradient.
  uint64_t serial = 0;  // The node's age, set by add_node.
};

constexpr const char* kPlaceholderOp = "placeholder";
// Yields its last inputs unchanged. It exists to carry a rule of its own.
constexpr const char* kPassThroughOp = "pass_through";

// Adds a node to the graph, and returns its results.
Tensors add_node(Node node);
Tensors results_of(const Tensor& any_result);

Tensor placeholder(const Shape& shape);
Tensors placeholders(const std::vector<Shape>& shapes);
std::vector<Shape> shapes_of(const Tensors& tensors);

// What some tensors depend on, as far back as a boundary.
struct Subgraph {
  Tensors nodes;     // The first result of each node inside, oldest first.
  Tensors boundary;  // The tensors at which the walk stopped, oldest first.
};
Subgraph walk(const Tensors& from, const std::function<bool(const Tensor&)>& is_boundary);
Subgraph walk(const Function& function);

// Runs `body` on placeholders. Older tensors that it uses become further parameters, after those.
Function trace(const std::vector<Shape>& shapes,
               const std::function<Tensors(const Tensors&)>& body);

}  // namespace octavo
