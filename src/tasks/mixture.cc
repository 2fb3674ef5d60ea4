#include "tasks/mixture.h"

#include <cmath>

#include "tasks/appraisal.h"
#include "tasks/labels.h"

namespace octavo {
namespace {

using Shares = std::vector<double>;

// Moves the share of one member towards the least of a convex loss, while the others keep their
// ratios. That is a step of Newton's method, halved until it gains. Returns the new loss.
double improve(Shares& weights, size_t member, double now,
               const std::function<double(const Shares&)>& loss) {
  constexpr double kProbe = 1e-4;
  constexpr int kHalvings = 20;
  const double share = weights[member];
  if (share > 1 - 1e-9) return now;  // The others' turns try them.
  const auto with = [&](double wanted) {
    Shares moved = weights;
    for (double& weight : moved) weight *= (1 - wanted) / (1 - share);
    moved[member] = wanted;
    return moved;
  };
  const double middle = std::clamp(share, kProbe, 1 - kProbe);
  const double below = loss(with(middle - kProbe)), above = loss(with(middle + kProbe));
  const double slope = (above - below) / (2 * kProbe);
  const double bend =
      (above + below - 2 * (middle == share ? now : loss(with(middle)))) / (kProbe * kProbe);
  double move = std::clamp(middle - slope / std::max(bend, 1e-9 * now), 0.0, 1.0) - share;
  for (int tries = 0; tries < kHalvings && std::abs(move) > 1e-7; ++tries) {
    Shares moved = with(share + move);
    if (const double next = loss(moved); next < now) {
      weights = std::move(moved);
      return next;
    }
    move /= 2;
  }
  return now;
}

}  // namespace

std::optional<std::vector<size_t>> label_places(const TaskSpec& first, const TaskSpec& other) {
  if (first.info != other.info || first.labels.size() != other.labels.size()) return std::nullopt;
  const LabelIndex index(other.labels);
  std::vector<size_t> places;
  for (const std::string& label : first.labels) {
    const auto place = index.find(label);
    if (!place) return std::nullopt;
    places.push_back(*place);
  }
  return places;
}

void reorder_outputs(Estimates& estimates, std::span<const size_t> places) {
  if (std::ranges::is_sorted(places)) return;
  for (int64_t row = 0; row < estimates.values.rows(); ++row) {
    const std::span<double> values =
        estimates.lists.empty() ? estimates.values[row] : std::span(estimates.lists[row]);
    const std::vector<double> own(values.begin(), values.end());
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = own[i - i % places.size() + places[i % places.size()]];
    }
  }
}

void Mixture::mix_values(std::span<const double> weights, int64_t row,
                         std::span<double> values) const {
  std::ranges::fill(values, 0);
  for (size_t i = 0; i < members_.size(); ++i) {
    const std::span<const double> own = members_[i]->values[row];
    for (size_t column = 0; column < values.size(); ++column) {
      values[column] += weights[i] * own[column];
    }
  }
}

// Where the values are no probabilities, each member's own loss gives its likelihood.
double Mixture::loss(const Task& task, const Split& split, Rows rows,
                     std::span<const double> weights) const {
  std::vector<double> values(members_[0]->values.columns());
  double total = 0;
  for (const int64_t row : rows) {
    if (!members_[0]->has_parts()) {
      mix_values(weights, row, values);
      total += task.loss(split, row, values);
      continue;
    }
    double likelihood = 1e-300;
    for (size_t i = 0; i < members_.size(); ++i) {
      likelihood += weights[i] * std::exp(-task.loss(split, row, members_[i]->values[row]));
    }
    total -= std::log(likelihood);
  }
  return total;
}

std::vector<double> Mixture::fit(const Task& task, const Split& split, Rows rows) const {
  constexpr int kMostRounds = 200;
  constexpr double kLeastGain = 1e-9;
  const auto loss_of = [&](const Shares& weights) { return loss(task, split, rows, weights); };
  Shares weights(members_.size(), 1 / static_cast<double>(members_.size()));
  double now = loss_of(weights);
  for (int round = 0; round < kMostRounds && now > 0; ++round) {
    const double before = now;
    for (size_t i = 0; i < weights.size(); ++i) now = improve(weights, i, now, loss_of);
    if (before - now <= kLeastGain * before) break;
  }
  return weights;
}

std::optional<size_t> Mixture::clear_winner(const Task& task, const Split& split, Rows rows,
                                            std::span<const double> weights,
                                            std::string_view metric) const {
  const TaskInfo& info = *task.spec().info;
  const MetricInfo* judge = info.metric(metric.empty() ? info.best_by : metric);
  if (judge == nullptr || judge->is_lower_better) return std::nullopt;  // Such follow the loss.
  const auto tuned_for = [&](const Estimates& estimates) {
    TaskSpec spec = task.spec();
    spec.thresholds = task.tuned(split, estimates, rows, metric);
    return make_task(spec);
  };
  const auto judged = [&](const Named<double>& all) {
    return finite_value(all, judge->name).value_or(0);
  };
  const auto score_of = [&](const Estimates& estimates) {
    return judged(tuned_for(estimates)->metrics(split, estimates, rows));
  };
  const auto margin_of = [&](const Estimates& estimates) {
    return judged(margins(*tuned_for(estimates), split, estimates, rows));
  };

  const Estimates mixed = mix(weights, all_rows(split));
  std::vector<double> scores;
  for (const Estimates* member : members_) scores.push_back(score_of(*member));
  const size_t best = std::ranges::max_element(scores) - scores.begin();
  const double lead = scores[best] - score_of(mixed);
  const bool is_clear = lead > 0 && lead > std::hypot(margin_of(*members_[best]), margin_of(mixed));
  return is_clear ? std::optional(best) : std::nullopt;
}

Estimates Mixture::mix(std::span<const double> weights, Rows rows) const {
  Estimates mixed{{std::ssize(rows), members_[0]->values.columns()}};
  for (int64_t at = 0; const int64_t row : rows) {
    mix_values(weights, row, mixed.values[at++]);
    if (!members_[0]->lists.empty()) {
      std::vector<double>& list = mixed.lists.emplace_back(members_[0]->lists[row].size());
      for (size_t i = 0; i < members_.size(); ++i) {
        std::ranges::transform(list, members_[i]->lists[row], list.begin(),
                               [&](double sum, double own) { return sum + weights[i] * own; });
      }
    }
    if (members_[0]->spans.empty()) continue;
    std::vector<Span>& spans = mixed.spans.emplace_back();
    for (size_t i = 0; i < members_.size(); ++i) {
      for (const Span& span : members_[i]->spans[row]) {
        find_or_add(spans, {span.begin, span.end}).probability += weights[i] * span.probability;
      }
    }
    rank(spans);
  }
  return mixed;
}

}  // namespace octavo
