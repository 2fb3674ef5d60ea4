// One class for each text. A target is the class's index. With two classes it may lie between 0 and
// 1, and is then the probability of the second, so soft and hard labels train the same head.
#include <algorithm>
#include <cmath>

#include "graph/fused.h"
#include "tasks/kinds.h"
#include "tasks/labels.h"
#include "tasks/statistics.h"

namespace octavo {
namespace {

constexpr size_t kMostClassesInMatrix = 1000;

class Classify : public Task {
 public:
  explicit Classify(const TaskSpec& spec)
      : Task(spec), classes_(spec.labels.size()), index_(spec.labels) {}

  Matrix<float> targets(const Dataset& data, BadRows& bad) const override {
    require_one_label_column(data, spec().kind);
    LargeVector<std::optional<float>> of_value(data.labels.value_count());
    for (int32_t code = 0; code < std::ssize(of_value); ++code) {
      of_value[code] = target_of(data.labels.value(code));
    }
    Matrix<float> targets(data.rows(), 1);
    for (int64_t row = 0; row < data.rows(); ++row) {
      const std::optional<float> target = of_value[data.labels.code(row)];
      if (!target) index_.report(data.label(row), row, bad);
      targets[row][0] = target.value_or(0);
    }
    return targets;
  }

  std::vector<int64_t> label_counts(const Split& split) const override {
    std::vector<int64_t> counts(classes_);
    for (int64_t row = 0; row < split.data.rows(); ++row) ++counts[actual(split, row)];
    return counts;
  }

  Strata strata(const Split& split) const override {
    Strata classes(split.data.rows());
    for (int64_t row = 0; row < split.data.rows(); ++row) {
      classes[row] = static_cast<int32_t>(actual(split, row));
    }
    return classes;
  }

  Tensor losses(const LossInputs& in) const override {
    // Arithmetic picks the target, since a TPU is slow to gather single elements.
    const Tensor exact =
        maximum(1 - abs(in.targets - iota(in.targets.type(), spec().outputs())), 0);
    const Tensor wanted = exact * (1 - in.smoothing) + in.smoothing / static_cast<double>(classes_);
    return -row_sum(wanted * log_softmax(in.logits));
  }

  Estimates decode(const Split&, const Matrix<float>& logits) const override {
    Matrix<double> probabilities(logits.rows(), logits.columns());
    for (int64_t row = 0; row < logits.rows(); ++row) {
      std::ranges::copy(logits[row], probabilities[row].begin());
      const double total = log_sum_exp(probabilities[row]);
      for (double& value : probabilities[row]) value = std::exp(value - total);
    }
    return {std::move(probabilities)};
  }

  std::vector<std::string> rankings() const override {
    std::vector<std::string> names{"f1_macro", "f1_weighted", "accuracy", "mcc", "auc", "loss"};
    if (classes_ == 2) names.insert(names.end(), {"f1", "precision", "recall"});
    return names;
  }

  Json metrics(const Split& split, const Estimates& estimates, Rows rows) const override {
    const std::vector<Tally> tallies = tally(split, estimates, rows);
    // The F1 means cover the classes that occur among the targets or the predictions.
    double correct = 0, seen = 0, f1_total = 0, f1_weighted = 0;
    for (const Tally& tally : tallies) {
      if (tally.actual + tally.predicted > 0) ++seen;
      correct += tally.correct;
      f1_total += tally.f1();
      f1_weighted += tally.f1() * tally.actual;
    }

    double loss = 0;
    for (const int64_t row : rows) {
      for (size_t c = 0; c < classes_; ++c) {
        const double share = 1 - std::abs(split.targets[row][0] - static_cast<double>(c));
        if (share > 0) loss += cross_entropy(share, estimates.values[row][c]);
      }
    }
    const auto scores_of = [&](size_t c) {
      if (classes_ == 2) c = spec().positive;
      Scored scored;
      for (const int64_t row : rows) {
        scored.emplace_back(estimates.values[row][c], actual(split, row) == c);
      }
      return scored;
    };
    const Json auc = mean_auc(classes_ == 2 ? 1 : classes_, scores_of);

    const auto count = static_cast<double>(rows.size());
    Json metrics = {{"loss", ratio(loss, count)},        {"accuracy", ratio(correct, count)},
                    {"f1_macro", ratio(f1_total, seen)}, {"f1_weighted", ratio(f1_weighted, count)},
                    {"mcc", matthews(tallies)},          {"auc", auc}};
    if (classes_ == 2) {
      metrics.update(class_table(spec().labels, tallies).at(spec().labels[spec().positive]));
      metrics.erase("count");
    }
    return metrics;
  }

  Json tables(const Split& split, const Estimates& estimates, Rows rows) const override {
    Json tables = {{"classes", class_table(spec().labels, tally(split, estimates, rows))},
                   {"confusion", nullptr}};
    if (classes_ > kMostClassesInMatrix) return tables;
    std::vector confusion(classes_, std::vector<int64_t>(classes_));
    for (const int64_t row : rows) ++confusion[actual(split, row)][best(estimates, row)];
    tables["confusion"] = confusion;
    return tables;
  }

  std::optional<Mistake> mistake(const Split& split, const Estimates& estimates,
                                 int64_t row) const override {
    const size_t truth = actual(split, row), chosen = best(estimates, row);
    if (chosen == truth) return std::nullopt;
    return Mistake{spec().labels[truth], spec().labels[chosen], estimates.values[row][chosen]};
  }

  std::vector<std::string> fields() const override { return {"label"}; }

  Json prediction(const Dataset&, const Estimates& estimates, int64_t row) const override {
    return {{"label", spec().labels[best(estimates, row)]},
            {"scores", scores(estimates.values[row])}};
  }

 private:
  std::optional<float> target_of(std::string_view label) const {
    const bool takes_soft = classes_ == 2 && index_.find("0") && index_.find("1");
    if (const auto share = takes_soft ? parse_share(label) : std::nullopt) {
      return index_.find("1") == 1 ? *share : 1 - *share;
    }
    return index_.find(label);
  }

  // A soft target of exactly one half counts as the class "1".
  size_t actual(const Split& split, int64_t row) const {
    const float target = split.targets[row][0];
    return target == 0.5F ? *index_.find("1") : std::lround(target);
  }

  size_t best(const Estimates& estimates, int64_t row) const {
    if (const size_t positive = spec().positive; !spec().thresholds.empty()) {
      return estimates.values[row][positive] >= spec().thresholds[0] ? positive : 1 - positive;
    }
    return std::ranges::max_element(estimates.values[row]) - estimates.values[row].begin();
  }

  std::vector<Tally> tally(const Split& split, const Estimates& estimates, Rows rows) const {
    std::vector<Tally> tallies(classes_);
    for (const int64_t row : rows) {
      const size_t truth = actual(split, row), chosen = best(estimates, row);
      tallies[truth].add(true, chosen == truth);
      tallies[chosen].add(false, chosen != truth);
    }
    return tallies;
  }

  size_t classes_;
  LabelIndex index_;
};

}  // namespace

std::unique_ptr<Task> make_classify(const TaskSpec& spec) {
  return std::make_unique<Classify>(spec);
}

}  // namespace octavo
