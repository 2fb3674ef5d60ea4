// The arithmetic behind the metrics, as scikit-learn and SciPy define it.
#pragma once

#include <span>

#include "base/scores.h"
#include "base/scratch.h"

namespace octavo {

// Undefined unless the denominator is above 0.
double ratio(double numerator, double denominator);

// One class against the rest.
struct Tally {
  double actual = 0;
  double predicted = 0;
  double correct = 0;

  void add(bool is_actual, bool is_predicted);
  void operator+=(const Tally& other) {
    *this = {actual + other.actual, predicted + other.predicted, correct + other.correct};
  }
  double precision() const { return ratio(correct, predicted); }
  double recall() const { return ratio(correct, actual); }
  // 0 for a class that never occurs.
  double f1() const { return correct > 0 ? 2 * correct / (actual + predicted) : 0; }
};

std::vector<ClassTable::Row> class_rows(std::span<const std::string> labels,
                                        std::span<const Tally> tallies);

// Matthews' correlation for any number of classes. By convention it is 0 if one side is constant.
double matthews(std::span<const Tally> tallies);

// A score for each example, and whether it is a positive one.
using Scored = LargeVector<std::pair<double, bool>>;

// The threshold whose tally has the highest `merit`, halfway between the last score that it takes
// and the next. Nothing unless that is above `to_beat`.
std::optional<double> best_threshold(Scored scored,
                                     const std::function<double(const Tally&)>& merit,
                                     double to_beat);

// The mean, over some classes, of the chance that a random positive outscores a random negative.
double mean_auc(size_t classes, const std::function<Scored(size_t)>& scores_of);

// With the probability kept from 0 by the precision of a double.
double cross_entropy(double target, double probability);

double pearson(std::span<const double> x, std::span<const double> y);
double spearman(std::span<const double> x, std::span<const double> y);

// The natural logarithm of the sum of exp(x).
double log_sum_exp(std::span<const double> xs);
void apply_softmax(std::span<double> xs);
double sigmoid(double x);

}  // namespace octavo
