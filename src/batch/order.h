// Which examples form each step. It depends on the seed and the lengths, and never on the devices.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "base/arithmetic.h"
#include "batch/sampler.h"

namespace octavo {

// Runs of examples that must be in one step.
struct Groups {
  std::vector<int32_t> starts;  // Of each, and then the end of the last.
  std::vector<int32_t> tokens;  // In each.
};

// Each epoch is a shuffle of all that the sampler draws, cut into steps of exactly `batch_size` but
// for the last. Within windows of some dozens of steps, examples are dealt so that the steps' token
// totals are nearly equal. That lets one static shape hold every step with little to spare.
class StepOrder {
 public:
  // `lengths` must outlive this object. With `groups`, the sampler draws those, and `batch_size`
  // counts them.
  StepOrder(std::span<const int32_t> lengths, int64_t batch_size, uint64_t seed, Sampler sampler,
            std::shared_ptr<const Groups> groups = {})
      : lengths_(lengths),
        groups_(std::move(groups)),
        batch_size_(batch_size),
        random_(Random(seed).fork("order")),
        sampler_(std::move(sampler)) {}
  StepOrder(std::span<const int32_t> lengths, int64_t batch_size, uint64_t seed)
      : StepOrder(lengths, batch_size, seed, Sampler(std::ssize(lengths))) {}

  int64_t batch_size() const { return batch_size_; }
  int64_t steps_per_epoch() const { return divide_up(sampler_.epoch_size(), batch_size_); }
  int32_t longest() const { return std::ranges::max(lengths_); }

  // The examples of a step, counted from 0 through all epochs. Steps are cheapest in order.
  std::vector<int32_t> examples(int64_t step);
  std::vector<int32_t> lengths(int64_t step);

 private:
  void shuffle(int64_t epoch);
  void deal_window_of(int64_t step);

  std::span<const int32_t> lengths_;
  std::shared_ptr<const Groups> groups_;
  int64_t batch_size_;
  Random random_;
  Sampler sampler_;
  int64_t epoch_ = -1;
  std::vector<int32_t> order_;
  std::vector<bool> is_dealt_;  // For each window.
};

}  // namespace octavo
