#include "tasks/losses.h"

#include "graph/fused.h"
#include "tasks/statistics.h"

namespace octavo {
namespace {

Tensor focused(const Tensor& log_p, const Criterion& criterion) {
  constexpr double kLeast = 1e-12;
  if (criterion.focus == 0) return log_p;
  return log_p * exp(log(maximum(1 - exp(log_p), kLeast)) * criterion.focus);
}

}  // namespace

// By arithmetic, since a TPU is slow to gather single elements.
Tensor one_hot_targets(const Tensor& indices, int64_t classes) {
  return maximum(1 - abs(indices - iota(indices.type(), classes)), 0);
}

Tensor class_losses(const Tensor& probabilities, const LossInputs& in) {
  const double smoothing = in.criterion.smoothing;
  const Tensor wanted =
      probabilities * (1 - smoothing) + smoothing / static_cast<double>(probabilities.dim(-1));
  return -row_sum(wanted * focused(log_softmax(in.logits), in.criterion));
}

Tensor candidate_losses(const Tensor& scores, const LossInputs& in) {
  const Tensor is_candidate = less(kNoCandidate, in.targets);
  const Tensor count = row_sum(convert(is_candidate, scores.type()));
  const Tensor wanted = in.targets * (1 - in.criterion.smoothing) + in.criterion.smoothing / count;
  const Tensor log_p = log_softmax(select(is_candidate, scores, kMasked));
  return -row_sum(select(is_candidate, wanted * focused(log_p, in.criterion), 0));
}

Tensor divergences(const Tensor& wanted, const Tensor& log_probabilities) {
  constexpr double kLeast = 1e-30;  // So that what is not wanted at all gives 0.
  return wanted * (log(maximum(wanted, kLeast)) - log_probabilities);
}

void soften(std::span<const double> probabilities, double temperature, std::span<float> softened) {
  std::vector<double> own;
  for (const double p : probabilities) own.push_back(std::log(p) / temperature);
  apply_softmax(own);
  std::ranges::copy(own, softened.begin());
}

}  // namespace octavo
