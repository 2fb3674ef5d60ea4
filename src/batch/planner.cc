#include "batch/planner.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/arithmetic.h"
#include "graph/cuda_launch.h"

namespace octavo {
namespace {

constexpr int64_t kTile = 128;
constexpr int64_t kTokenUnit = 4;
// A CPU compiles in seconds, so there a close fit is worth more than a shape that is in the cache.
constexpr int64_t kOneRowFineness = 128;
constexpr int64_t kSlotUnit = 8;
constexpr int64_t kSampledSteps = 512;
constexpr int64_t kExaminedExamples = 500'000;

// Costs are counted in tokens. A micro-batch makes a pass over the weights and the gradients.
constexpr double kMicroBatchCost = 64;
// Accumulating gradients takes a further pass. An accelerator computes so fast that it weighs more.
constexpr double kCpuAccumulationCost = 32, kAccumulationCost = 384;
// In a row of this length, plain attention costs as much as all the rest.
constexpr double kAttentionLength = 1024;

int64_t total(std::span<const int32_t> lengths) {
  return std::accumulate(lengths.begin(), lengths.end(), int64_t{0});
}

// The smallest shape with `tokens` on each device, in rows of at least `length`. It stays within
// the limit where it can.
PackShape rows_for(int64_t tokens, int64_t length, const PackLimits& limits) {
  if (limits.one_row && limits.is_gpu) {
    const int64_t most = limits.micro_batch_tokens / kCudaTile * kCudaTile;
    return {
        .devices = limits.devices,
        .length = std::max(round_up(length, kCudaTile), std::min(bucket(tokens, kCudaTile), most))};
  }
  if (limits.one_row) {
    const int64_t wanted = bucket(std::max(tokens, length), kTokenUnit, kOneRowFineness);
    return {.devices = limits.devices,
            .length = std::max(length, std::min(wanted, limits.micro_batch_tokens))};
  }
  length = bucket(length, kTile);
  const int64_t most_rows = std::max<int64_t>(1, limits.micro_batch_tokens / length);
  return {.devices = limits.devices,
          .rows = std::min(bucket(divide_up(tokens, length), 1), most_rows),
          .length = length};
}

// The shortest row in which an example of so many tokens can lie, whole or window by window.
int64_t row_for(int64_t tokens, const PackLimits& limits) {
  return limits.one_row || limits.window == 0 ? tokens : std::min(tokens, limits.window);
}

// As rows_for, but with room for all windows of the `longest` example.
PackShape shape_for(int64_t tokens, int64_t length, int64_t longest, const PackLimits& limits) {
  PackShape shape = rows_for(tokens, length, limits);
  shape.window = limits.window;
  shape.slots = count_windows(longest, limits.window);
  if (longest > shape.length) {
    shape.rows = std::max(shape.rows, divide_up(shape.slots, shape.length / limits.window));
  }
  return shape;
}

// The steps of some runs on the same examples, one run after another.
class AllSteps {
 public:
  explicit AllSteps(std::vector<Course> runs) : runs_(std::move(runs)) {
    for (const Course& run : runs_) count_ += run.steps;
  }

  int64_t count() const { return count_; }
  // A long run is planned from its first steps, which are as random as any.
  int64_t examined() const {
    return std::min(count_,
                    std::max(kSampledSteps, kExaminedExamples / runs_[0].order.batch_size()));
  }
  int32_t longest() const { return runs_[0].order.longest(); }

  std::vector<int32_t> lengths(int64_t step) {
    auto run = runs_.begin();
    for (; step >= run->steps; ++run) step -= run->steps;
    return run->order.lengths(step);
  }

 private:
  std::vector<Course> runs_;
  int64_t count_ = 0;
};

// Tries shapes on a run's steps.
class Search {
 public:
  Search(AllSteps& steps, const PackLimits& limits) : steps_(steps), limits_(limits) {
    const int64_t examined = steps.examined();
    has_seen_all_ = examined == steps.count();
    if (!has_seen_all_) longest_ = steps.longest();
    std::vector<int64_t> totals;
    for (int64_t step = 0; step < examined; ++step) {
      std::vector<int32_t> lengths = steps.lengths(step);
      longest_ = std::max<int64_t>(longest_, std::ranges::max(lengths));
      slots_ = std::max(slots_, count_windows(lengths, limits.window));
      largest_ = std::max(largest_, total(lengths));
      if (step % divide_up(examined, kSampledSteps) != 0) continue;
      totals.push_back(total(lengths));
      sample_.push_back(std::move(lengths));
    }
    std::ranges::sort(totals);
    typical_ = divide_up(totals[totals.size() / 2], limits.devices);
  }

  PackShape cheapest() {
    const int64_t shortest = row_for(longest_, limits_);
    try_rows_of(shortest);
    // Longer rows cost more attention, but examples may fill them better.
    for (const int64_t more : {kTile, 2 * kTile}) {
      const int64_t length = bucket(shortest + more, kTile);
      if (!limits_.one_row && length <= limits_.micro_batch_tokens) try_rows_of(length);
    }
    return best_;
  }

  // Whether every step of the run has been seen to fit that shape.
  bool is_proven() const { return is_proven_; }

 private:
  // Tries ever larger shapes, from an even share of a typical step, until none can be cheaper or
  // the limit is reached.
  void try_rows_of(int64_t length) {
    const int64_t share = divide_up(typical_, divide_up(typical_, limits_.micro_batch_tokens));
    for (int64_t tokens = share;;) {
      PackShape shape = shape_for(tokens, length, longest_, limits_);
      const int64_t capacity = shape.rows * shape.length;
      if (capacity < tokens && tokens > share) return;
      const int64_t parts = limits_.devices * std::max<int64_t>(1, typical_ / capacity);
      shape.slots = bucket(std::max(shape.slots, divide_up(slots_, parts)), kSlotUnit);

      if (cost_of_one(shape) >= least_cost_) return;
      if (const auto [cost, is_proven] = cost_of(shape); cost < least_cost_) {
        is_proven_ = is_proven;
        least_cost_ = cost;
        best_ = shape;
      }
      tokens = std::max(tokens, capacity) + 1;
    }
  }

  double cost_of_one(const PackShape& shape) const {
    const double attention = limits_.one_row ? 0 : static_cast<double>(shape.length);
    return static_cast<double>(shape.rows * shape.length) * (1 + attention / kAttentionLength) +
           kMicroBatchCost;
  }

  // Of a mean step, and whether all steps are seen to fit. If any overflows, all of them
  // accumulate.
  std::pair<double, bool> cost_of(const PackShape& shape) {
    int64_t count = 0;
    for (const auto& lengths : sample_) count += std::ssize(lay_out_step(lengths, shape));
    const bool may_fit = count == std::ssize(sample_) && shape.tokens() >= largest_;
    const bool is_cpu_row = limits_.one_row && !limits_.is_gpu;
    const bool is_proven = may_fit && (is_cpu_row ? has_seen_all_ : holds_all(shape));
    const double accumulation =
        is_proven ? 0 : (is_cpu_row ? kCpuAccumulationCost : kAccumulationCost);
    const double micro_batches = static_cast<double>(count) / static_cast<double>(sample_.size());
    return {(cost_of_one(shape) + accumulation) * micro_batches, is_proven};
  }

  bool holds_all(const PackShape& shape) {
    for (int64_t step = 0; step < steps_.count(); ++step) {
      if (lay_out_step(steps_.lengths(step), shape).size() > 1) return false;
    }
    return true;
  }

  AllSteps& steps_;
  PackLimits limits_;
  std::vector<std::vector<int32_t>> sample_;  // The lengths in some of the steps.
  int64_t longest_ = 0, slots_ = 0;
  int64_t typical_ = 0;  // The tokens that a step has for each device.
  int64_t largest_ = 0;  // The most tokens in a step.
  PackShape best_;
  bool has_seen_all_ = false, is_proven_ = false;
  double least_cost_ = std::numeric_limits<double>::infinity();
};

}  // namespace

PackPlan plan_training(const StepOrder& order, int64_t steps, const PackLimits& limits) {
  return plan_training({{order, steps}}, limits);
}

PackPlan plan_training(std::vector<Course> runs, const PackLimits& limits) {
  const int64_t run_count = std::ssize(runs);
  AllSteps steps(std::move(runs));
  Search search(steps, limits);
  PackPlan plan{.shape = search.cheapest()};
  const int64_t examined = steps.examined();
  if (examined < steps.count() && !search.is_proven()) plan.most_micro_batches = 2;
  int64_t tokens = 0;
  for (int64_t step = 0; step < examined; ++step) {
    const std::vector<int32_t> lengths = steps.lengths(step);
    const int64_t micro_batches = std::ssize(lay_out_step(lengths, plan.shape));
    plan.most_micro_batches = std::max(plan.most_micro_batches, micro_batches);
    plan.micro_batches += micro_batches;
    tokens += total(lengths);
  }
  plan.token_fill =
      static_cast<double>(tokens) / static_cast<double>(plan.micro_batches * plan.shape.tokens());
  plan.micro_batches = plan.micro_batches * steps.count() / examined / run_count;
  return plan;
}

PackShape plan_inference(std::span<const int32_t> lengths, const PackLimits& limits) {
  const int64_t tokens = total(lengths);
  const int64_t longest = std::ranges::max(lengths), slots = count_windows(lengths, limits.window);
  // Four of the longest example, so that little is lost when the next one does not fit.
  const int64_t wanted =
      limits.is_gpu
          ? limits.full_batch()
          : std::max(limits.full_batch(),
                     4 * (limits.window > 0 ? std::min(longest, limits.window) : longest));
  PackShape shape = shape_for(std::min(wanted, divide_up(tokens, limits.devices)),
                              row_for(longest, limits), longest, limits);
  const int64_t expected = divide_up(shape.rows * shape.length * slots, tokens);
  shape.slots = bucket(std::clamp(expected + expected / 4, shape.slots, slots), kSlotUnit);
  return shape;
}

PackShape plan_for_any_texts(int64_t tokens, int64_t slots, int64_t longest,
                             const PackLimits& limits) {
  PackShape shape = shape_for(tokens, row_for(longest, limits), longest, limits);
  shape.slots = std::max(shape.slots, slots);
  return shape;
}

}  // namespace octavo
