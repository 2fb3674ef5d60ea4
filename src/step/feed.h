// The host's part of a step: its examples, packed into the arrays that the programs take.
#pragma once

#include "step/step_layout.h"

namespace octavo {

struct PackedStep {
  StepFacts facts;
  std::vector<int32_t> examples;
  int64_t count = 0;  // As the batch size counts them: a group is one.
  int64_t tokens = 0;
  int64_t computed_tokens = 0;  // With the empty slots.
  double flops = 0;             // On the real tokens.
  // For each micro-batch and device of this host, its bundle.
  std::vector<std::vector<Array>> batches;
};

// For what is drawn anew in each epoch, counted from 0.
inline Random draws_of_epoch(uint64_t seed, int64_t epoch) {
  return Random(seed).fork("epoch").fork(epoch);
}

class Feed {
 public:
  // The first two must outlive this object. `taught` is the job's training split with its teacher's
  // targets, if it has one.
  Feed(const Job& job, const StepLayout& layout, const std::shared_ptr<const Split>& taught = {})
      : job_(job),
        corpus_(job.corpus),
        layout_(layout),
        objective_(layout.programs().objective()),
        order_(job.order()) {
    if (taught) corpus_.train = taught;
  }

  // Steps count from 1, and are cheapest in order.
  PackedStep operator()(int64_t number);

 private:
  const Job& job_;
  Corpus corpus_;
  const StepLayout& layout_;
  Objective objective_;
  StepOrder order_;
};

}  // namespace octavo
