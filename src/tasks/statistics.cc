#include "tasks/statistics.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace octavo {
namespace {

// From 1, with ties sharing the mean of their ranks.
LargeVector<double> ranks(std::span<const double> values) {
  LargeVector<double> sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  LargeVector<double> result;
  for (const double value : values) {
    const auto [first, last] = std::equal_range(sorted.begin(), sorted.end(), value);
    result.push_back(static_cast<double>((first - sorted.begin()) + (last - sorted.begin()) + 1) /
                     2);
  }
  return result;
}

// A tie counts half.
double auc(Scored scored) {
  std::ranges::sort(scored);
  double positives = 0, negatives = 0, wins = 0;
  for (size_t next = 0; next < scored.size();) {
    double tied_positives = 0, tied_negatives = 0;
    const double score = scored[next].first;
    do {
      ++(scored[next].second ? tied_positives : tied_negatives);
    } while (++next < scored.size() && scored[next].first == score);
    wins += tied_positives * (negatives + tied_negatives / 2);
    positives += tied_positives;
    negatives += tied_negatives;
  }
  return ratio(wins, positives * negatives);
}

double mean(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

bool is_constant(std::span<const double> values) {
  return std::ranges::adjacent_find(values, std::not_equal_to()) == values.end();
}

}  // namespace

double ratio(double numerator, double denominator) {
  return denominator > 0 ? numerator / denominator : kUndefined;
}

void Tally::add(bool is_actual, bool is_predicted) {
  if (is_actual) ++actual;
  if (is_predicted) ++predicted;
  if (is_actual && is_predicted) ++correct;
}

std::vector<ClassTable::Row> class_rows(std::span<const std::string> labels,
                                        std::span<const Tally> tallies) {
  std::vector<ClassTable::Row> rows;
  for (const Tally& tally : tallies) {
    rows.push_back({labels[rows.size()], static_cast<int64_t>(tally.actual), tally.precision(),
                    tally.recall(), ratio(2 * tally.correct, tally.actual + tally.predicted)});
  }
  return rows;
}

double matthews(std::span<const Tally> tallies) {
  double count = 0;
  for (const Tally& tally : tallies) count += tally.actual;
  double covariance = 0, actual_variance = count * count, predicted_variance = count * count;
  for (const Tally& tally : tallies) {
    covariance += tally.correct * count - tally.actual * tally.predicted;
    actual_variance -= tally.actual * tally.actual;
    predicted_variance -= tally.predicted * tally.predicted;
  }
  const double scale = std::sqrt(actual_variance * predicted_variance);
  return scale > 0 ? covariance / scale : 0;
}

std::optional<double> best_threshold(Scored scored,
                                     const std::function<double(const Tally&)>& merit,
                                     double to_beat) {
  Tally taken;
  for (const auto& [score, is_positive] : scored) taken.add(is_positive, false);
  if (taken.actual == 0) return std::nullopt;
  std::ranges::sort(scored, std::greater<>());
  std::optional<double> threshold;
  for (size_t i = 0; i < scored.size(); ++i) {
    ++taken.predicted;
    if (scored[i].second) ++taken.correct;
    const double next = i + 1 < scored.size() ? scored[i + 1].first : 0;
    if (next < scored[i].first && merit(taken) > to_beat) {
      to_beat = merit(taken);
      threshold = (scored[i].first + next) / 2;
    }
  }
  return threshold;
}

double mean_auc(size_t classes, const std::function<Scored(size_t)>& scores_of) {
  double total = 0;
  for (size_t c = 0; c < classes && !std::isnan(total); ++c) total += auc(scores_of(c));
  return total / static_cast<double>(classes);
}

double cross_entropy(double target, double probability) {
  return -target * std::log(std::max(probability, std::numeric_limits<double>::epsilon()));
}

double pearson(std::span<const double> x, std::span<const double> y) {
  if (is_constant(x) || is_constant(y)) return kUndefined;
  const double x_mean = mean(x), y_mean = mean(y);
  double xy = 0, xx = 0, yy = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    xy += (x[i] - x_mean) * (y[i] - y_mean);
    xx += (x[i] - x_mean) * (x[i] - x_mean);
    yy += (y[i] - y_mean) * (y[i] - y_mean);
  }
  return ratio(xy, std::sqrt(xx * yy));
}

double spearman(std::span<const double> x, std::span<const double> y) {
  return pearson(ranks(x), ranks(y));
}

double log_sum_exp(std::span<const double> xs) {
  const double most = std::ranges::max(xs);
  double total = 0;
  for (const double x : xs) total += std::exp(x - most);
  return most + std::log(total);
}

void apply_softmax(std::span<double> xs) {
  const double total = log_sum_exp(xs);
  for (double& x : xs) x = std::exp(x - total);
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

}  // namespace octavo
