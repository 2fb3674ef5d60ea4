// A function that Python has traced from PyTorch, as data: a list of a few plain operations.
// docs/checkpoint-format.md describes the format.
#pragma once

#include "base/json.h"
#include "models/layers.h"

namespace octavo {

class TracedGraph {
 public:
  // The least length that a graph is run at, which is enough for any filter that it may have.
  static constexpr int64_t kLeastLength = 16;

  struct Bindings {
    // The sizes for which a graph has only names.
    int64_t examples = 1, length = kLeastLength;
    // Gives the value of an `input` node. It throws Damage if there is none of that name.
    std::function<Tensor(const std::string& name, int64_t index)> input;
    Noise noise;  // Of each example.
  };

  TracedGraph() = default;
  // Throws Damage.
  explicit TracedGraph(const Json& nodes);

  // The last node's value. Throws Damage if the operations do not fit each other, and InputError if
  // at these sizes a value is too large.
  Tensor operator()(const Bindings& bindings) const;

  // The `index` of each input of that name.
  std::vector<int64_t> inputs(std::string_view name) const;
  const Json& nodes() const { return *nodes_; }

 private:
  std::shared_ptr<const Json> nodes_;
};

// Values for the places that hold no token or example. They differ, and lie between 0 and 1, so
// that what is computed of them and then left out stays finite, and so does its gradient.
Tensor filler(const Dims& dims);

}  // namespace octavo
