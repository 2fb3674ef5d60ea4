// A head and a loss of your own, for tasks with a label or a number for each text. They are traced
// into the compiled step like the rest of the model, and get their gradients in the same way.
#pragma once

#include "models/layers.h"

namespace octavo {

// One device's micro-batch. Its examples lie in slots, some of which may be empty.
struct HeadInputs {
  Tensor tokens;   // [tokens, width]: the encoder's output for all of its examples.
  Tensor members;  // [slots, tokens]: whether the token belongs to the slot's example.
  Tensor firsts;   // [slots]: the index of each example's first token.
  Noise noise;     // For dropout on [slots, n]. It does nothing in evaluation.
};

// Gives the logits: [slots, outputs]. Those of an empty slot are not used, but must be finite.
using Head = std::function<Tensor(const HeadInputs&)>;

// Takes a head's weights, always the same ones in the same order, and computes nothing yet.
using HeadMaker = std::function<Head(const Weights& weights, int64_t width, int64_t outputs)>;

// For a class with such a constructor, and with Head's call operator.
template <class T>
HeadMaker head_of() {
  return [](const Weights& weights, int64_t width, int64_t outputs) {
    return T(weights, width, outputs);
  };
}

// Gives each slot's loss: [slots, 1], finite in empty slots too, whose targets are 0. The targets
// are [slots, 1] with a class's index or the number, or [slots, outputs] with each label's 0 or 1,
// each class's probability, or each number, which is NaN where it is missing.
using Loss = std::function<Tensor(const Tensor& logits, const Tensor& targets)>;

struct Custom {
  std::string name;  // Runs and models record it, so that no other program takes them for its own.
  HeadMaker head;    // Without one, the family's.
  Loss loss;         // Without one, the task's.
};

}  // namespace octavo
