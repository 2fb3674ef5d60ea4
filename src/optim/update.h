// The update of the weights, as a chain of small transforms. Each names the state that it keeps,
// and the trainer and the checkpoint hold whatever they find.
#pragma once

#include <algorithm>

#include "graph/bundle.h"
#include "job/options.h"

namespace octavo {

// What the host knows of a step.
struct StepFacts {
  int64_t number = 1;       // From 1.
  double total_weight = 1;  // Of its examples.
  double learning_rate = 0;
  int64_t skipped = 0;  // Updates, before this command.
};

// Weighted sums over a step's examples, on all devices.
struct Gradients {
  Tensor loss;
  Tensor squares;        // Of every element of the gradient.
  Named<Tensor> blocks;  // This device's share of each.
};

// A step on its way down the chain. All but the blocks are scalars.
struct Descent {
  Gradients gradients;
  Named<WeightRule> rules;  // Of each block.
  Named<Tensor> inputs;     // `step`, `per_example`, and those of each transform.

  // What lasts from step to step. `state` has LIST/BLOCK, and `bad_step`: 0 while all is well, and
  // from then on the first step that was not finite.
  Named<Tensor> state;
  Named<Named<Tensor>> counters;

  // Each is set by a transform, for those after it.
  Tensor scale;  // The weights descend along the blocks times this, which spares a pass over them.
  Tensor skipped;     // The updates so far, if only the devices know.
  Tensor norm;        // Of the mean gradient, before clipping.
  Tensor was_well;    // Before this step.
  Tensor is_applied;  // If it is false, no list may change.

  Named<Tensor> report;  // For the host.

  Tensor& at(const std::string& list, const std::string& block) {
    return state[list + "/" + block];
  }
};

struct Transform {
  // Its state. Each list has a value for each element of the trained weights, which starts at 0.
  Names lists;
  std::string model_list;  // One more, which starts as the weights and is exported in their place.
  Named<Named<float>> counters;  // Groups of numbers, as they start.

  // Scalars. They are inputs and not constants, so that one compiled step serves any schedule.
  std::function<Named<Array>(const StepFacts&)> inputs;
  // The loss whose gradient is taken.
  std::function<Tensor(const Tensor& loss, const Named<Named<Tensor>>& counters)> scale_loss;
  std::function<void(Descent&)> apply;
};

// The chain, in its order. A row gives an empty transform where it has nothing to do.
using MakeTransform = Transform (*)(const TrainOptions& options, DType precision);
std::vector<MakeTransform>& transform_table();

// The counters as a checkpoint holds them: by their group, and then by their name.
using Counters = std::map<std::string, std::map<std::string, float>>;

class Update {
 public:
  Update(const TrainOptions& options, DType precision);

  // "weights", and then those of the transforms.
  const Names& lists() const { return lists_; }
  // The one that is validated and exported.
  const std::string& model_list() const { return model_list_; }
  // The lists' blocks, `bad_step`, and an array for each group of counters.
  Named<Shape> state_shapes(const Named<Shape>& blocks) const;
  Named<Shape> input_shapes() const { return shapes_in(inputs({})); }

  // ---- On the host

  // The counters' arrays, with any values that are `stored`.
  Named<Array> counter_arrays(const Counters& stored = {}) const;
  // `stored`, with the values of the arrays that `read` gives. A group that this chain lacks stays.
  Counters counters(Counters stored, const std::function<Array(const std::string&)>& read) const;
  Named<Array> inputs(const StepFacts& step) const;

  // ---- In a program

  Tensor scaled(Tensor loss, const Named<Tensor>& state) const;
  // Takes one that has its gradients, rules, inputs and state, and gives its next state and report.
  Descent operator()(Descent descent) const;

 private:
  Named<Named<Tensor>> counters_in(const Named<Tensor>& state) const;

  std::vector<Transform> chain_;
  Names lists_{"weights"};
  std::string model_list_ = "weights";
  Named<Named<float>> counters_;
};

// ---- adamw.cc

Transform adamw(const TrainOptions& options, DType precision);
// What a step's weight decay multiplies a weight by: in a program, and on the host.
Tensor decay_factor(const Descent& descent, const WeightRule& rule);
float decay_factor(const StepFacts& step, const TrainOptions& options, const WeightRule& rule);
Tensor word_decay_factor(const Descent& descent);

// ---- average.cc

Transform average_weights(const TrainOptions& options, DType precision);

// The average of what the word table's unused rows have been multiplied by, if one is kept.
inline std::optional<float> averaged_decay(const Counters& counters) {
  if (!counters.contains("unused_rows")) return std::nullopt;
  return 1 - counters.at("unused_rows").at("average_shrinkage");
}

// ---- loss_scale.cc

Transform unscale_gradient(const TrainOptions& options, DType precision);
Transform adapt_loss_scale(const TrainOptions& options, DType precision);

inline float loss_scale_counter(const Counters& counters, const std::string& name,
                                float otherwise) {
  const auto group = counters.find("loss_scale");
  return group != counters.end() && group->second.contains(name) ? group->second.at(name)
                                                                 : otherwise;
}
// Those that overflowed in fp16, in the whole run.
inline int64_t skipped_updates(const Counters& counters) {
  return static_cast<int64_t>(
      std::clamp(loss_scale_counter(counters, "skipped", 0), 0.0F, 0x1p24F));
}
// What those would have multiplied the word table's unused rows by.
inline float missed_decay(const Counters& counters) {
  return loss_scale_counter(counters, "missed_decay", 1);
}

inline Array float_input(double value) { return Array::scalar(static_cast<float>(value)); }

}  // namespace octavo
