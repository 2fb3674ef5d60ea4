// Chooses, once, the static shape into which all of a run's examples are packed.
#pragma once

#include "batch/layout.h"
#include "batch/order.h"

namespace octavo {

struct PackLimits {
  int64_t devices = 1;
  // With the attention kernel, which skips work across examples, a device has one long row. Plain
  // attention costs the square of a row's length, so it gets short rows of whole tiles.
  bool one_row = false;
  // The most tokens on one device at a time. The longest example fits even if it is longer.
  int64_t micro_batch_tokens = 4096;
  bool is_gpu = false;
  int64_t window = 0;  // As in PackShape.

  // The tokens on a device beyond which prediction gets no faster.
  int64_t full_batch() const {
    return is_gpu ? micro_batch_tokens : std::min<int64_t>(micro_batch_tokens, 2048);
  }
};

// The figures of a run of over 500,000 examples are estimates, but a `most_micro_batches` of 1 is
// sure.
struct PackPlan {
  PackShape shape;
  int64_t micro_batches = 0;       // In the whole run.
  int64_t most_micro_batches = 1;  // In any one step.
  double token_fill = 0;           // Real tokens over computed ones.
};

// The shape in which the first `steps` steps take the least work.
PackPlan plan_training(const StepOrder& order, int64_t steps, const PackLimits& limits);

// The same for several runs, which then share one program. Its figures are their mean.
struct Course {
  StepOrder order;
  int64_t steps;
};
PackPlan plan_training(std::vector<Course> runs, const PackLimits& limits);

// A shape for examples that need not be grouped into steps.
PackShape plan_inference(std::span<const int32_t> lengths, const PackLimits& limits);
// A shape with so many tokens and slots on a device, for any examples up to the `longest`.
PackShape plan_for_any_texts(int64_t tokens, int64_t slots, int64_t longest,
                             const PackLimits& limits);

}  // namespace octavo
