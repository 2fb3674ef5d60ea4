#include "tasks/appraisal.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/arithmetic.h"
#include "tasks/statistics.h"

namespace octavo {
namespace {

// Four decimals, which keep the log short.
Plot::Point point_at(double x, double y) {
  return {std::round(x * 1e4) / 1e4, std::round(y * 1e4) / 1e4};
}

// A curve takes a point once it has moved visibly.
void extend(Plot& curve, const Plot::Point& point, bool is_last) {
  constexpr double kVisible = 0.02;
  const Plot::Point* last = curve.points.empty() ? nullptr : &curve.points.back();
  if (last == nullptr || is_last ||
      std::hypot(point[0] - (*last)[0], point[1] - (*last)[1]) >= kVisible) {
    curve.points.push_back(point);
  }
}

// In each tenth of the probabilities that has enough of them: their mean, and the share that holds.
std::vector<Plot::Point> calibration_points(std::span<const Decision> decisions) {
  constexpr double kEnough = 10;
  struct Bin {
    double count = 0, probability = 0, actual = 0;
  };
  std::array<Bin, 10> bins;
  for (const Decision& one : decisions) {
    Bin& bin = bins[std::min<size_t>(9, static_cast<size_t>(10 * one.probability))];
    bin = {bin.count + 1, bin.probability + one.probability, bin.actual + (one.is_actual ? 1 : 0)};
  }
  std::vector<Plot::Point> points;
  for (const Bin& bin : bins) {
    if (bin.count < kEnough) continue;
    points.push_back(point_at(bin.probability / bin.count, bin.actual / bin.count));
  }
  return points;
}

// In short runs, since labels may take turns in a file. Those begin at multiples of a power of two,
// where a large Matrix gives back its pages.
LargeVector<int64_t> sampled_rows(const Task& task, const Split& split) {
  constexpr int64_t kMostValues = 100'000, kLeastRows = 256;
  constexpr uint64_t kRun = 16;
  const int64_t rows = split.data.rows();
  const int64_t each = std::max(task.value_count(), split.data.tokens.token_count() / rows / 2);
  const int64_t wanted = std::max(kLeastRows, kMostValues / std::max<int64_t>(each, 1));
  const auto period = kRun * std::bit_ceil<uint64_t>(divide_up(rows, wanted));
  LargeVector<int64_t> some;
  for (int64_t row = 0; row < rows; ++row) {
    if (row % period < kRun) some.push_back(row);
  }
  return some;
}

// Where the prior is one answer for a whole text, it has every metric. Otherwise it has a loss.
Named<double> priors_metrics(const Task& task, const Split& split, Rows rows) {
  Prior prior = task.prior(split, equal_weight);
  Named<double> metrics{{"loss", prior.loss}};
  if (!task.spec().info->is_of_whole_texts() || std::ssize(prior.outputs) != task.value_count()) {
    return metrics;
  }
  task.activate(prior.outputs);
  Estimates guesses{{split.data.rows(), task.value_count()}};
  for (const int64_t row : rows) std::ranges::copy(prior.outputs, guesses.values[row].begin());
  TaskSpec untuned = task.spec();
  untuned.thresholds.clear();
  return make_task(untuned)->metrics(split, guesses, rows);
}

}  // namespace

std::optional<double> finite_value(const Named<double>& values, std::string_view name) {
  return values.contains(name) && std::isfinite(values[name]) ? std::optional(values[name])
                                                              : std::nullopt;
}

// By the jackknife, which leaves out one of twenty groups at a time. Copies of a text tell no more
// than one, so they are in one group.
Named<double> margins(const Task& task, const Split& split, const Estimates& estimates, Rows rows) {
  constexpr uint64_t kGroups = 20;
  constexpr double kStudent = 2.093;  // For 95%, and 19 degrees of freedom.
  Named<std::vector<double>> values;
  for (uint64_t group = 0; group < kGroups; ++group) {
    LargeVector<int64_t> others;
    std::ranges::copy_if(rows, std::back_inserter(others), [&](int64_t row) {
      return split.data.text_hashes[row] % kGroups != group;
    });
    if (others.empty()) return {};
    for (const auto& [name, value] : task.metrics(split, estimates, others)) {
      (values.contains(name) ? values[name] : values.add(name, {})).push_back(value);
    }
  }
  const double share = static_cast<double>(rows.size()) / static_cast<double>(split.data.rows());
  Named<double> margins;
  for (const auto& [name, each] : values) {
    if (each.size() != kGroups) continue;
    const double mean = std::accumulate(each.begin(), each.end(), 0.0) / kGroups;
    double squares = 0;
    for (const double value : each) squares += (value - mean) * (value - mean);
    // Where no group changes a score, as with no mistake at all, it is not therefore exact.
    if (std::ranges::min(each) == std::ranges::max(each)) continue;
    margins.add(name, kStudent * std::sqrt(squares * (kGroups - 1) / kGroups * share));
  }
  return margins;
}

event::Appraisal appraise(const Task& task, const Split& split, const Estimates& estimates,
                          const Scores& scores) {
  const LargeVector<int64_t> rows = sampled_rows(task, split);
  event::Appraisal appraisal{.plotted_rows = std::ssize(rows),
                             .plots = task.plots(split, estimates, rows)};
  if (split.data.rows() >= kLeastRowsToJudge) {
    appraisal.beats_prior = task.beats_prior(split, scores);
  }
  if (const TaskSpec& spec = task.spec(); spec.is_binary()) {
    appraisal.threshold = spec.thresholds.empty() ? 0.5 : spec.thresholds[0];
  }
  const Named<double> noise = margins(task, split, estimates, rows);
  const Named<double> prior = priors_metrics(task, split, rows);
  for (const std::string& name : scores.defined().names()) {
    appraisal.standings.push_back({name, finite_value(noise, name), finite_value(prior, name)});
  }
  return appraisal;
}

std::vector<Plot> plots_of(std::vector<Decision> decisions, const std::string& subject) {
  Tally own;
  for (const Decision& one : decisions) own.add(one.is_actual, one.is_given);
  const double others = static_cast<double>(decisions.size()) - own.actual;
  if (own.actual == 0 || others == 0) return {};
  const auto on_roc = [&](const Tally& at) {
    return point_at((at.predicted - at.correct) / others, at.correct / own.actual);
  };
  const auto by_recall = [&](const Tally& at) {
    return point_at(at.correct / own.actual, at.precision());
  };

  Plot roc{"roc", subject, {{0, 0}}, on_roc(own)}, precision{"precision_recall", subject};
  if (own.predicted > 0) precision.chosen = by_recall(own);
  std::ranges::sort(decisions, std::greater(), &Decision::probability);
  Tally above;
  for (size_t i = 0; i < decisions.size(); ++i) {
    above.add(decisions[i].is_actual, true);
    const bool is_last = i + 1 == decisions.size();
    if (!is_last && decisions[i + 1].probability == decisions[i].probability) continue;
    extend(roc, on_roc(above), is_last);
    extend(precision, by_recall(above), is_last);
  }
  return {roc, precision, {"calibration", subject, calibration_points(decisions)}};
}

}  // namespace octavo
