#include "batch/order.h"

#include <algorithm>
#include <queue>

namespace octavo {
namespace {

constexpr int64_t kWindowSteps = 64;

// Rearranges a window of examples into steps of nearly equal token totals.
void deal(std::span<int32_t> window, std::span<const int32_t> lengths, int64_t batch_size,
          Random& random) {
  std::ranges::stable_sort(window, std::greater<>(), [&](int32_t i) { return lengths[i]; });
  const int64_t size = std::ssize(window);
  const int64_t remainder = size % batch_size;

  std::vector<std::vector<int32_t>> steps(size / batch_size);
  std::vector<int32_t> short_step;
  using Load = std::pair<int64_t, size_t>;  // Tokens so far, and the step.
  std::priority_queue<Load, std::vector<Load>, std::greater<>> lightest;
  for (size_t step = 0; step < steps.size(); ++step) lightest.emplace(0, step);

  for (int64_t rank = 0; rank < size; ++rank) {
    // The epoch's short last step takes evenly spaced ranks, so its lengths are typical too.
    if (remainder > 0 && rank == (2 * std::ssize(short_step) + 1) * size / (2 * remainder)) {
      short_step.push_back(window[rank]);
      continue;
    }
    const auto [tokens, step] = lightest.top();
    lightest.pop();
    steps[step].push_back(window[rank]);
    if (std::ssize(steps[step]) < batch_size) {
      lightest.emplace(tokens + lengths[window[rank]], step);
    }
  }

  random.shuffle(std::span(steps));  // Or the longest examples would always come first.
  steps.push_back(short_step);
  auto next = window.begin();
  for (const std::vector<int32_t>& step : steps) next = std::ranges::copy(step, next).out;
}

}  // namespace

void StepOrder::shuffle(int64_t epoch) {
  epoch_ = epoch;
  sampler_.draw(random_.fork(epoch).fork("sampler"), order_);
  random_.fork(epoch).shuffle(std::span(order_));
  is_dealt_.assign(divide_up(steps_per_epoch(), kWindowSteps), false);
}

// Only when it is needed, so that a large epoch starts at once.
void StepOrder::deal_window_of(int64_t step) {
  // Windows are of equal size, since a small one would have an untypical mean length.
  const int64_t steps = steps_per_epoch(), windows = std::ssize(is_dealt_);
  const int64_t window = ((step + 1) * windows - 1) / steps;
  if (is_dealt_[window]) return;
  is_dealt_[window] = true;
  const int64_t first = window * steps / windows, last = (window + 1) * steps / windows;

  // The epoch has one stream of numbers, of which a shuffle of n items takes n - 1.
  Random random = random_.fork(epoch_);
  random.skip(order_.size() - 1 + first - window);
  deal({order_.begin() + first * batch_size_,
        order_.begin() + std::min(last * batch_size_, std::ssize(order_))},
       groups_ ? groups_->tokens : lengths_, batch_size_, random);
}

std::vector<int32_t> StepOrder::examples(int64_t step) {
  if (step / steps_per_epoch() != epoch_) shuffle(step / steps_per_epoch());
  deal_window_of(step % steps_per_epoch());
  const auto first = order_.begin() + step % steps_per_epoch() * batch_size_;
  const std::span<const int32_t> drawn(first, std::min(batch_size_, order_.end() - first));
  if (!groups_) return {drawn.begin(), drawn.end()};
  std::vector<int32_t> members;
  for (const int32_t group : drawn) {
    for (int32_t i = groups_->starts[group]; i < groups_->starts[group + 1]; ++i) {
      members.push_back(i);
    }
  }
  return members;
}

std::vector<int32_t> StepOrder::lengths(int64_t step) {
  std::vector<int32_t> lengths = examples(step);
  for (int32_t& entry : lengths) entry = lengths_[entry];
  return lengths;
}

}  // namespace octavo
