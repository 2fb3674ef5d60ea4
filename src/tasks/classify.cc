// One class for each text. A target is the class's index. With two classes it may lie between 0 and
// 1, and is then the probability of the second, so soft and hard labels train the same head.
// Where a file has a column for each class, the targets are those probabilities.
#include <algorithm>
#include <cmath>

#include "graph/fused.h"
#include "tasks/appraisal.h"
#include "tasks/describe.h"
#include "tasks/label_forms.h"
#include "tasks/statistics.h"
#include "tasks/table.h"
#include "tasks/task.h"
#include "tasks/tuning.h"

namespace octavo {
namespace {

constexpr size_t kMostClassesInMatrix = 1000;
constexpr int64_t kLeastOfAClassToTune = 5;

// The metrics that follow from the tallies. The F1 means cover the classes that occur among the
// targets or the predictions.
struct Summary {
  explicit Summary(std::span<const Tally> tallies) : mcc(matthews(tallies)) {
    double count = 0, seen = 0;
    for (const Tally& tally : tallies) {
      if (tally.actual + tally.predicted > 0) ++seen;
      count += tally.actual;
      accuracy += tally.correct;
      f1_macro += tally.f1();
      f1_weighted += tally.f1() * tally.actual;
    }
    accuracy /= count;
    f1_macro /= seen;
    f1_weighted /= count;
  }

  double accuracy = 0, f1_macro = 0, f1_weighted = 0, mcc;
};

// Of two classes, by the tally of the positive one among so many rows.
double binary_metric(std::string_view name, const Tally& positive, double rows) {
  if (name == "f1") return positive.f1();
  const Tally both[] = {positive,
                        {rows - positive.actual, rows - positive.predicted,
                         rows - positive.actual - positive.predicted + positive.correct}};
  const Summary summary(both);
  if (name == "accuracy") return summary.accuracy;
  if (name == "f1_weighted") return summary.f1_weighted;
  return name == "mcc" ? summary.mcc : summary.f1_macro;
}

TaskSpec find_classes(Dataset& train, bool is_exact, const Events& events) {
  if (train.columns.label.size() > 1) {
    return {.labels = train.columns.label, .has_soft_labels = true};
  }
  Spellings spellings = with_sole_items(spellings_in(train.labels));
  std::erase_if(spellings,
                [](const auto& entry) { return structured_list(entry.first).has_value(); });
  if (!is_exact) spellings = without_missing(std::move(spellings));
  if (is_soft(distinct_labels(spellings, /*is_exact=*/true))) return {.labels = {"0", "1"}};
  return {.labels = labels_among(spellings, train, is_exact, /*least=*/2, events)};
}

class Classify : public Task {
 public:
  explicit Classify(const TaskSpec& spec)
      : Task(spec), classes_(spec.labels.size()), index_(spec.labels) {}

  int64_t target_columns() const override { return spec().has_soft_labels ? spec().outputs() : 1; }

  Matrix<float> targets(const Dataset& data, BadRows& bad) const override {
    if (data.columns.label.size() > 1) return soft_targets(data, bad);
    LargeVector<std::optional<float>> of_value(data.labels.value_count());
    for (int32_t code = 0; code < std::ssize(of_value); ++code) {
      of_value[code] = target_of(data.labels.value(code));
      if (!of_value[code]) of_value[code] = target_of(sole_item(data.labels.value(code)));
    }
    Matrix<float> targets(data.rows(), 1);
    for (int64_t row = 0; row < data.rows(); ++row) {
      const std::optional<float> target = of_value[data.labels.code(row)];
      if (!target) report(data.label(row), row, bad);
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

  Json label(const Split& split, int64_t row) const override {
    if (split.targets.columns() > 1) return split.targets[row];
    const float target = split.targets[row][0];
    if (target == std::floor(target)) return spec().labels[static_cast<size_t>(target)];
    return *parse_score(sole_item(split.data.label(row)));
  }

  std::optional<std::string> doubt_on_training(const Split& train) const override {
    const std::vector<int64_t> counts = label_counts(train);
    const auto [least, most] = std::ranges::minmax_element(counts);
    if (*most < 2 * *least) return std::nullopt;
    const bool is_positive = spec().is_binary() && &counts[spec().positive] == &*most;
    return fmt::format(
        "the classes are imbalanced: {} has {}, and {} has {}; {}",
        quote(spec().labels[most - counts.begin()]), counted(*most, "row"),
        quote(spec().labels[least - counts.begin()]), with_commas(*least),
        is_positive ? "F1 and --like are about the larger, unless --positive-label names the other"
                    : "--balance evens them out");
  }

  Tensor losses(const LossInputs& in) const override {
    const Tensor exact =
        spec().has_soft_labels ? in.targets : one_hot_targets(in.targets, spec().outputs());
    return class_losses(exact, in);
  }

  Prior prior(const Split& split, const RowWeight& weight) const override {
    std::vector<double> totals(classes_);
    for (int64_t row = 0; row < split.data.rows(); ++row) {
      for (const auto& [c, share] : shares(split, row)) totals[c] += share * weight(row);
    }
    return prior_of_classes(totals, split.data.rows());
  }

  // A model that is too sure of itself has a high loss, and may still be right more often than
  // chance, under which the correlation has a deviation of at most 1 / sqrt(rows).
  bool beats_prior(const Split& split, const Scores& scores) const override {
    return Task::beats_prior(split, scores) || scores["mcc"] > 3 / std::sqrt(split.data.rows());
  }

  void activate(std::span<double> values) const override { apply_softmax(values); }

  double loss(const Split& split, int64_t row, std::span<const double> values) const override {
    double loss = 0;
    for (const auto& [c, share] : shares(split, row)) loss += cross_entropy(share, values[c]);
    return loss;
  }

  Rescaling calibration(const Split& split, const Matrix<float>& logits, Rows rows) const override {
    if (split.data.rows() < kLeastRowsToCalibrate) return {};
    if (classes_ > 2) {
      return {std::vector(classes_, calibrate_softmax(logits, split.targets, rows)),
              std::vector<double>(classes_)};
    }
    if (std::ranges::min(label_counts(split)) < kLeastOfASideToCalibrate) return {};
    LargeVector<float> leads;
    for (const int64_t row : rows) leads.push_back(logits[row][1] - logits[row][0]);
    const auto [scale, offset] =
        calibrate_sigmoid(leads, Columnwise(split.targets, rows)[split.targets.columns() - 1]);
    return {{scale, scale}, {0, offset}};
  }

  // Where the positive class is rare, its own F1 is what counts.
  std::vector<double> tuned(const Split& split, const Estimates& estimates, Rows rows,
                            std::string_view metric) const override {
    if (classes_ != 2) return {};
    const std::vector<int64_t> counts = label_counts(split);
    if (std::ranges::min(counts) < kLeastOfAClassToTune) return {};
    const size_t positive = spec().positive;
    const bool is_named = metric.starts_with("f1") || metric == "accuracy" || metric == "mcc";
    if (!is_named && 4 * counts[positive] < split.data.rows()) metric = "f1";
    const auto merit = [&](const Tally& tally) {
      return binary_metric(metric, tally, static_cast<double>(rows.size()));
    };
    Scored scored = scored_as(positive, Columnwise(estimates.values, rows)[positive], split, rows);
    Tally even;
    for (const auto& [score, is_positive] : scored) even.add(is_positive, score >= 0.5);
    return {best_threshold(std::move(scored), merit, merit(even)).value_or(0.5)};
  }

  size_t threshold_count() const override { return classes_ == 2 ? 1 : 0; }

  Named<double> metrics(const Split& split, const Estimates& estimates, Rows rows) const override {
    const std::vector<Tally> tallies = tally(split, estimates, rows);
    const Summary summary(tallies);
    Columnwise columns(estimates.values, rows);
    const auto scores_of = [&](size_t c) {
      if (classes_ == 2) c = spec().positive;
      return scored_as(c, columns[c], split, rows);
    };
    const bool has_all = std::ranges::count(tallies, 0, &Tally::actual) == 0;
    Named<double> metrics{
        {"loss", mean_loss(split, estimates, rows)},
        {"accuracy", summary.accuracy},
        {"f1_macro", summary.f1_macro},
        {"f1_weighted", summary.f1_weighted},
        {"mcc", summary.mcc},
        {"auc", has_all ? mean_auc(classes_ == 2 ? 1 : classes_, scores_of) : kUndefined}};
    if (classes_ == 2) {
      const ClassTable::Row own = class_rows(spec().labels, tallies)[spec().positive];
      metrics.add({{"precision", own.precision}, {"recall", own.recall}, {"f1", own.f1}});
    }
    return metrics;
  }

  ClassTable class_table(const Split& split, const Estimates& estimates, Rows rows) const override {
    ClassTable table{class_rows(spec().labels, tally(split, estimates, rows))};
    auto& confusion = table.confusion.emplace();
    if (classes_ > kMostClassesInMatrix) return table;
    confusion.assign(classes_, std::vector<int64_t>(classes_));
    for (const int64_t row : rows) ++confusion[actual(split, row)][best(estimates, row)];
    return table;
  }

  // Of the positive class, or of each class against the rest, all together.
  std::vector<Plot> plots(const Split& split, const Estimates& estimates,
                          Rows rows) const override {
    std::vector<Decision> decisions;
    for (const int64_t row : rows) {
      const size_t truth = actual(split, row), chosen = best(estimates, row);
      for (size_t c = 0; c < classes_; ++c) {
        if (classes_ == 2 && c != spec().positive) continue;
        decisions.push_back({estimates.values[row][c], c == truth, c == chosen});
      }
    }
    return plots_of(std::move(decisions), spec().positive_label().value_or(""));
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
  Matrix<float> soft_targets(const Dataset& data, BadRows& bad) const {
    const std::vector<size_t> places = places_of_columns(data, spec().labels);
    Matrix<float> targets(data.rows(), spec().outputs());
    for (int64_t row = 0; row < data.rows(); ++row) {
      if (const auto own = shares_of_classes(data, row)) {
        for (size_t c = 0; c < classes_; ++c) {
          targets[row][places[c]] = static_cast<float>((*own)[c]);
        }
        continue;
      }
      Names cells;
      for (size_t c = 0; c < classes_; ++c) cells.emplace_back(data.label(row, c));
      bad.add(row,
              "the labels {} are not probabilities that add up to 1\ncorrect the row, or pass "
              "--task multilabel if a text may have several labels",
              quote_some(cells));
    }
    return targets;
  }

  void report(std::string_view label, int64_t row, BadRows& bad) const {
    const std::optional<Names> items = structured_list(label);
    if (!items || items->size() == 1) return index_.report(sole_item(label), row, bad);
    if (items->empty()) return bad.add_unlabelled(row);
    bad.add(row, "the row has several labels, {}\nkeep one, or train with --task multilabel",
            quote_some(*items));
  }

  std::optional<float> target_of(std::string_view label) const {
    const bool takes_soft = classes_ == 2 && index_.find("0") && index_.find("1");
    if (const auto share = takes_soft ? parse_share(label) : std::nullopt) {
      return index_.find("1") == 1 ? *share : 1 - *share;
    }
    return index_.find(label);
  }

  // The likeliest. A lone soft target of exactly one half counts as the class "1".
  size_t actual(const Split& split, int64_t row) const {
    const std::span<const float> all = split.targets[row];
    if (all.size() > 1) return std::ranges::max_element(all) - all.begin();
    const float target = split.targets[row][0];
    return target == 0.5F ? *index_.find("1") : std::lround(target);
  }

  // The classes that a row may have, each with its probability.
  static std::vector<std::pair<size_t, double>> shares(const Split& split, int64_t row) {
    if (split.targets.columns() > 1) {
      std::vector<std::pair<size_t, double>> all;
      for (const float share : split.targets[row]) all.emplace_back(all.size(), share);
      return all;
    }
    const double target = split.targets[row][0], below = std::floor(target);
    return {{below, 1 - (target - below)}, {std::ceil(target), target - below}};
  }

  Scored scored_as(size_t c, std::span<const double> scores, const Split& split, Rows rows) const {
    Scored scored;
    for (size_t i = 0; i < rows.size(); ++i) {
      scored.emplace_back(scores[i], actual(split, rows[i]) == c);
    }
    return scored;
  }

  size_t best(const Estimates& estimates, int64_t row) const {
    if (const std::vector<double>& least = thresholds(estimates, row); !least.empty()) {
      const size_t positive = spec().positive;
      return estimates.values[row][positive] >= least[0] ? positive : 1 - positive;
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

const TaskInfo kClassify{
    .name = "classify",
    .labels_a_row = LabelsARow::kOne,
    .problem_type = "single_label_classification",
    .metrics = {kLossMetric,
                {"accuracy"},
                {.name = "f1", .needs_two_classes = true},
                {"f1_macro"},
                {"mcc"},
                {"auc"},
                {.name = "f1_weighted", .is_minor = true},
                {.name = "precision", .needs_two_classes = true, .is_minor = true},
                {.name = "recall", .needs_two_classes = true, .is_minor = true}},
    .best_by = "f1_macro",
    .flags = {"--balance", "--label-smoothing", "--pooling", "--teacher", "--teacher-temperature"},
    .losses = {"focal"},
    .describe = find_classes,
    .make = make<Classify>};

}  // namespace octavo
