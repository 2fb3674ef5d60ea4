// Any number of labels for each text. A target is each label's probability.
#include <algorithm>
#include <cmath>

#include "base/strings.h"
#include "graph/ops.h"
#include "table/limits.h"
#include "table/literal.h"
#include "tasks/appraisal.h"
#include "tasks/describe.h"
#include "tasks/label_forms.h"
#include "tasks/statistics.h"
#include "tasks/table.h"
#include "tasks/task.h"
#include "tasks/tuning.h"

namespace octavo {
namespace {

constexpr double kEven = 0.5;

// How a column's cells are cut into labels depends on all of them.
class ListCutter {
 public:
  explicit ListCutter(const TextColumn& cells)
      : are_spaced_(cells.all_of(std::not_fn(is_list))),
        has_hashes_(role_of_hashes(spellings_in(cells)) != Hashes::kInNames ||
                    (are_spaced_ && cells.all_of([](std::string_view cell) {
                      return cell.find(' ') == cell.npos;
                    }))),
        has_objects_(
            !cells.all_of([](std::string_view cell) { return !parse_literal(cell).is_object(); })) {
  }

  Names operator()(std::string_view cell) const {
    if (cell.empty()) return {};
    if (has_objects_ && !structured_list(cell)) return {std::string(cell)};
    if (has_hashes_) return split_at_hashes(cell);
    return are_spaced_ ? split_at(cell, " ") : parse_list(cell);
  }

 private:
  bool are_spaced_;  // What else could separate?
  bool has_hashes_;
  bool has_objects_;  // Label Studio writes one choice bare, beside objects for several.
};

TaskSpec find_multiple_labels(Dataset& train, bool is_exact, const Events& events) {
  const auto is_one_label = [&] {
    return train.labels.all_of(is_share) && (train.labels.all_of(std::not_fn(is_list)) ||
                                             has_decimal_commas(spellings_in(train.labels)));
  };
  if (train.columns.label.size() > 1 || is_one_label()) return {.labels = train.columns.label};
  Spellings items;
  if (const auto length = length_of_marks(train)) {
    while (items.size() < *length) items.emplace(std::to_string(items.size()), 1);
  } else {
    const ListCutter items_in(train.labels);
    train.labels.all_of([&](std::string_view list) {
      for (const std::string& item : items_in(list)) {
        if (is_exact || !says_no_label(item)) ++items[item];
      }
      return items.size() <= 2 * kMostClasses;
    });
  }
  return {.labels = labels_among(items, train, is_exact, /*least=*/1, events)};
}

Scored scored_against(std::span<const double> scores, std::span<const float> targets) {
  Scored scored;
  for (size_t i = 0; i < scores.size(); ++i) scored.emplace_back(scores[i], targets[i] >= kEven);
  return scored;
}

// -log(1 - sigmoid(x)), which less x is -log(sigmoid(x)).
Tensor softplus(const Tensor& x) { return maximum(x, 0) + log(1 + exp(-abs(x))); }

class Multilabel : public Task {
 public:
  explicit Multilabel(const TaskSpec& spec)
      : Task(spec), labels_(spec.labels.size()), index_(spec.labels) {}

  int64_t target_columns() const override { return spec().outputs(); }

  Matrix<float> targets(const Dataset& data, BadRows& bad) const override {
    Matrix<float> targets(data.rows(), target_columns());
    if (data.columns.label.size() > 1 || data.columns.label == spec().labels) {
      const std::vector<size_t> places = places_of_columns(data, spec().labels);
      for (int64_t row = 0; row < data.rows(); ++row) {
        for (size_t c = 0; c < labels_; ++c) targets[row][places[c]] = share_in(data, row, c, bad);
      }
      return targets;
    }
    const bool has_marks = length_of_marks(data) == labels_;
    for (int64_t row = 0; row < data.rows(); ++row) {
      const std::vector<std::string> items = parse_list(data.label(row));
      if (has_marks) {
        std::ranges::transform(items, targets[row].begin(),
                               [](auto& mark) { return *parse_share(mark); });
      } else {
        const bool is_one = items.size() > 1 && index_.find(data.label(row));
        for (const std::string& item : is_one ? Names{std::string(data.label(row))} : items) {
          mark(item, row, targets[row], bad);
        }
      }
    }
    return targets;
  }

  std::vector<int64_t> label_counts(const Split& split) const override {
    std::vector<int64_t> counts(labels_);
    for (int64_t row = 0; row < split.data.rows(); ++row) {
      for (size_t c = 0; c < labels_; ++c) counts[c] += split.targets[row][c] >= kEven ? 1 : 0;
    }
    return counts;
  }

  // By a row's rarest label, or none.
  Strata strata(const Split& split) const override {
    const int64_t rows = split.data.rows();
    std::vector<int64_t> counts = label_counts(split);
    counts.push_back(rows + 1);
    Strata rarest(rows, static_cast<int32_t>(labels_));
    for (int64_t row = 0; row < rows; ++row) {
      for (int32_t c = 0; c < target_columns(); ++c) {
        if (split.targets[row][c] >= kEven && counts[c] < counts[rarest[row]]) rarest[row] = c;
      }
    }
    return rarest;
  }

  Json label(const Split& split, int64_t row) const override {
    Names given;
    for (size_t c = 0; c < labels_; ++c) {
      if (split.targets[row][c] >= kEven) given.push_back(spec().labels[c]);
    }
    return given;
  }

  Tensor losses(const LossInputs& in) const override {
    const auto [smoothing, focus, distance] = in.criterion;
    const Tensor wanted = in.targets * (1 - smoothing) + smoothing / 2;
    const Tensor if_not = softplus(in.logits);
    if (focus == 0) return row_mean(if_not - wanted * in.logits);
    const Tensor if_so = softplus(-in.logits);
    return row_mean(wanted * if_so * exp(if_not * -focus) +
                    (1 - wanted) * if_not * exp(if_so * -focus));
  }

  Matrix<float> teacher_targets(const Dataset& data, const Estimates& estimates,
                                double temperature) const override {
    Matrix<float> all(data.rows(), target_columns());
    for (int64_t row = 0; row < data.rows(); ++row) {
      std::ranges::transform(estimates.values[row], all[row].begin(), [&](double p) {
        return sigmoid(std::log(p / (1 - p)) / temperature);
      });
    }
    return all;
  }

  Tensor teacher_losses(const LossInputs& in, const Tensor& wanted) const override {
    return row_mean(divergences(wanted, -softplus(-in.logits)) +
                    divergences(1 - wanted, -softplus(in.logits)));
  }

  // Each side of a label gets half a row more, so its odds are finite.
  Prior prior(const Split& split, const RowWeight& weight) const override {
    std::vector<double> totals(labels_);
    double total = 0;
    for (int64_t row = 0; row < split.data.rows(); ++row) {
      const double own = weight(row);
      for (size_t c = 0; const float target : split.targets[row]) totals[c++] += own * target;
      total += own;
    }
    const double extra = total / static_cast<double>(split.data.rows()) / 2;
    Prior prior;
    for (const double own : totals) {
      prior.outputs.push_back(std::log((own + extra) / (total - own + extra)));
      prior.loss += label_loss(own / total, own / total);
    }
    return prior;
  }

  // A model that is too sure of itself has a high loss, and may still rank the rows well.
  bool beats_prior(const Split& split, const Scores& scores) const override {
    return Task::beats_prior(split, scores) ||
           scores["auc"] > 0.55 + 1.5 / std::sqrt(split.data.rows());
  }

  void activate(std::span<double> values) const override {
    std::ranges::transform(values, values.begin(), sigmoid);
  }

  double loss(const Split& split, int64_t row, std::span<const double> values) const override {
    double loss = 0;
    for (size_t c = 0; const float target : split.targets[row]) {
      loss += label_loss(target, values[c++]);
    }
    return loss;
  }

  Rescaling calibration(const Split& split, const Matrix<float>& logits, Rows rows) const override {
    if (split.data.rows() < kLeastRowsToCalibrate) return {};
    Columnwise outputs(logits, rows), targets(split.targets, rows);
    Rescaling rescaling;
    for (int64_t c = 0; const int64_t count : label_counts(split)) {
      const bool has_enough =
          std::min(count, split.data.rows() - count) >= kLeastOfASideToCalibrate;
      const auto [scale, offset] =
          has_enough ? calibrate_sigmoid(outputs[c], targets[c]) : Calibration();
      rescaling.scales.push_back(scale);
      rescaling.offsets.push_back(offset);
      ++c;
    }
    return rescaling;
  }

  std::vector<double> tuned(const Split& split, const Estimates& estimates, Rows rows,
                            std::string_view) const override {
    Columnwise scores(estimates.values, rows);
    Columnwise targets(split.targets, rows);
    std::vector<double> thresholds;
    for (size_t c = 0; c < labels_; ++c) {
      thresholds.push_back(
          best_threshold(scored_against(scores[c], targets[c]), &Tally::f1, 0).value_or(kEven));
    }
    return thresholds;
  }

  size_t threshold_count() const override { return labels_; }

  Named<double> metrics(const Split& split, const Estimates& estimates, Rows rows) const override {
    Tally all;
    double f1_total = 0;
    for (const Tally& own : tally(split, estimates, rows)) {
      all += own;
      f1_total += own.f1();
    }
    Columnwise scores(estimates.values, rows);
    Columnwise targets(split.targets, rows);
    const auto scores_of = [&](size_t c) { return scored_against(scores[c], targets[c]); };
    return {{"loss", mean_loss(split, estimates, rows)},
            {"f1_macro", f1_total / static_cast<double>(labels_)},
            {"f1_micro", all.f1()},
            {"auc", mean_auc(labels_, scores_of)}};
  }

  ClassTable class_table(const Split& split, const Estimates& estimates, Rows rows) const override {
    return {class_rows(spec().labels, tally(split, estimates, rows))};
  }

  std::vector<Plot> plots(const Split& split, const Estimates& estimates,
                          Rows rows) const override {
    std::vector<Decision> decisions;
    for (const int64_t row : rows) {
      for (size_t c = 0; c < labels_; ++c) {
        decisions.push_back({estimates.values[row][c], split.targets[row][c] >= kEven,
                             is_given(estimates, row, c)});
      }
    }
    return plots_of(std::move(decisions));
  }

  std::optional<Mistake> mistake(const Split& split, const Estimates& estimates,
                                 int64_t row) const override {
    std::vector<std::string_view> actual, given;
    std::optional<double> worst;
    for (size_t c = 0; c < labels_; ++c) {
      const bool has_it = split.targets[row][c] >= kEven;
      const double probability = estimates.values[row][c];
      if (has_it) actual.push_back(spec().labels[c]);
      if (is_given(estimates, row, c)) given.push_back(spec().labels[c]);
      if (has_it == is_given(estimates, row, c)) continue;
      worst = std::max(worst.value_or(0), has_it ? 1 - probability : probability);
    }
    if (!worst) return std::nullopt;
    return Mistake{fmt::to_string(fmt::join(actual, ", ")), fmt::to_string(fmt::join(given, ", ")),
                   *worst};
  }

  std::vector<std::string> fields() const override { return {"labels"}; }

  Json prediction(const Dataset&, const Estimates& estimates, int64_t row) const override {
    Json given = Json::array();
    for (size_t c = 0; c < labels_; ++c) {
      if (is_given(estimates, row, c)) given.push_back(spec().labels[c]);
    }
    return {{"labels", given}, {"scores", scores(estimates.values[row])}};
  }

 private:
  // An item is a label, or else several with spaces or a # between them.
  void mark(const std::string& item, int64_t row, std::span<float> target, BadRows& bad) const {
    const Names hashed = split_at_hashes(item);
    const Names words = hashed.size() > 1 && index_.find(hashed[0]) ? hashed : split_at(item, " ");
    const bool is_several = !index_.find(item) && !words.empty() && index_.find(words[0]);
    for (const std::string& label : is_several ? words : std::vector{item}) {
      if (const auto place = index_.find(label)) {
        target[*place] = 1;
      } else {
        index_.report(label, row, bad);
      }
    }
  }

  static float share_in(const Dataset& data, int64_t row, size_t column, BadRows& bad) {
    if (const auto share = parse_share(data.label(row, column))) return static_cast<float>(*share);
    bad.add(row,
            "{} is {}\nseveral label columns must each hold 0, 1 or a number between\n"
            "correct the row, or give --label one column",
            quote(data.columns.label[column]), quote(data.label(row, column)));
    return 0;
  }

  // One label's share of a row's loss.
  double label_loss(double target, double probability) const {
    return (cross_entropy(target, probability) + cross_entropy(1 - target, 1 - probability)) /
           static_cast<double>(labels_);
  }

  bool is_given(const Estimates& estimates, int64_t row, size_t label) const {
    const std::vector<double>& least = thresholds(estimates, row);
    return estimates.values[row][label] >= (least.empty() ? kEven : least[label]);
  }

  std::vector<Tally> tally(const Split& split, const Estimates& estimates, Rows rows) const {
    std::vector<Tally> tallies(labels_);
    for (const int64_t row : rows) {
      for (size_t c = 0; c < labels_; ++c) {
        tallies[c].add(split.targets[row][c] >= kEven, is_given(estimates, row, c));
      }
    }
    return tallies;
  }

  size_t labels_;
  LabelIndex index_;
};

}  // namespace

const TaskInfo kMultilabel{
    .name = "multilabel",
    .labels_a_row = LabelsARow::kAny,
    .problem_type = "multi_label_classification",
    .metrics = {kLossMetric, {"f1_macro"}, {"f1_micro"}, {"auc"}},
    .best_by = "f1_macro",
    .flags = {"--label-smoothing", "--pooling", "--teacher", "--teacher-temperature"},
    .losses = {"focal"},
    .describe = find_multiple_labels,
    .make = make<Multilabel>};

}  // namespace octavo
