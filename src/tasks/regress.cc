// One number or several for each text, learnt by some distance. A missing target is NaN.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/strings.h"
#include "graph/ops.h"
#include "table/usual_names.h"
#include "tasks/grades.h"
#include "tasks/labels.h"
#include "tasks/statistics.h"
#include "tasks/table.h"
#include "tasks/task.h"
#include "tasks/tuning.h"

namespace octavo {
namespace {

// A comma is a decimal one, unless every one in the column could as well set off thousands.
void refuse_unclear_commas(const Dataset& data) {
  const auto has_comma = [](std::string_view label) { return label.find(',') != label.npos; };
  const auto is_decimal = [&](std::string_view label) {
    return has_comma(label) &&
           (label.size() - label.rfind(',') != 4 || std::abs(parse_score(label).value_or(1)) < 1);
  };
  if (data.labels.all_of(std::not_fn(has_comma)) || !data.labels.all_of(std::not_fn(is_decimal))) {
    return;
  }
  int64_t cell = 0;
  while (!has_comma(data.labels[cell])) ++cell;
  throw InputError(
      "{}: the comma in {} could set off thousands or decimals\n"
      "write the numbers without separators, and with a decimal point",
      data.where(cell / std::ssize(data.columns.label)), quote(data.labels[cell]));
}

TaskSpec name_targets(Dataset& train, bool /*is_exact*/, const Events&) {
  return train.columns.label.size() > 1 ? TaskSpec{.labels = train.columns.label} : TaskSpec();
}

// NaN if it is missing, or makes the row bad.
float number_in(std::string_view cell, int64_t row, BadRows& bad) {
  const std::string label = sole_item(cell);
  const auto number = static_cast<float>(parse_score(label).value_or(NAN));
  if (label.empty() || marks_missing(label)) return NAN;
  if (!std::isfinite(number)) {
    bad.add(row, "the label {} is not a number\ncorrect the row, or choose the column with --label",
            quote(label));
  } else if (std::abs(number) > 1e18) {  // Its square would overflow.
    bad.add(row, "the label {} is too large\ncorrect the row, or use a larger unit", quote(label));
  }
  return number;
}

// Huber's is PyTorch's: half the square, up to delta.
Tensor distances(const Tensor& errors, const LossInputs& in) {
  if (in.criterion.distance == Criterion::Distance::kSquared) return errors * errors;
  Tensor size = abs(errors);
  if (in.criterion.distance == Criterion::Distance::kAbsolute) return size;
  const Tensor near = minimum(size, in.batch.fields["deltas"]);
  return near * (size - near * 0.5);
}

// Of one target, over the rows that have it.
struct Outcomes {
  LargeVector<double> actual, predicted;
  LargeVector<int64_t> rows;
};

class Regress : public Task {
 public:
  explicit Regress(const TaskSpec& spec) : Task(spec), targets_(spec.outputs()) {}

  int64_t target_columns() const override { return targets_; }

  Matrix<float> targets(const Dataset& data, BadRows& bad) const override {
    if (targets_ == 1) require_one_label_column(data, kRegress);
    refuse_unclear_commas(data);
    const std::vector<size_t> places =
        targets_ == 1 ? std::vector<size_t>{0} : places_of_columns(data, spec().labels);
    Matrix<float> targets(data.rows(), targets_);
    for (int64_t row = 0; row < data.rows(); ++row) {
      for (size_t c = 0; c < places.size(); ++c) {
        targets[row][places[c]] = number_in(data.label(row, c), row, bad);
      }
      if (known_among(targets[row]) > 0) continue;
      const std::string label = sole_item(data.label(row));
      if (label.empty()) report_empty_label(row, bad);
      if (marks_missing(label)) bad.add_unlabelled(row);
    }
    return targets;
  }

  float terms(const Split& split, int64_t example) const override {
    return known_among(split.targets[example]) / static_cast<float>(targets_);
  }

  // By the tenths of the order of the rows' means.
  Strata strata(const Split& split) const override {
    const int64_t rows = split.data.rows();
    const auto mean_of = [&](int64_t row) {
      float sum = 0;
      for (const float target : split.targets[row]) sum += std::isnan(target) ? 0 : target;
      return sum / known_among(split.targets[row]);
    };
    LargeVector<float> sorted(rows);
    for (int64_t row = 0; row < rows; ++row) sorted[row] = mean_of(row);
    std::ranges::sort(sorted);
    std::vector<float> bounds;
    for (int64_t tenth = 1; tenth < 10; ++tenth) bounds.push_back(sorted[rows * tenth / 10]);
    Strata tenths(rows);
    for (int64_t row = 0; row < rows; ++row) {
      tenths[row] =
          static_cast<int32_t>(std::ranges::upper_bound(bounds, mean_of(row)) - bounds.begin());
    }
    return tenths;
  }

  Json label(const Split& split, int64_t row) const override {
    const Dataset& data = split.data;
    const auto number = [&](size_t c) {
      return or_null(parse_score(sole_item(data.label(row, c))));
    };
    if (targets_ == 1) return number(0);
    Json numbers(targets_, nullptr);
    for (size_t c = 0; const size_t place : places_of_columns(data, spec().labels)) {
      numbers[place] = number(c++);
    }
    return numbers;
  }

  TaskSpec fitted_to(const Split& train) const override {
    LargeVector<double> all;
    for (int64_t c = 0; c < targets_; ++c) {
      const size_t before = all.size();
      for (int64_t row = 0; row < train.data.rows(); ++row) {
        if (!std::isnan(train.targets[row][c])) all.push_back(train.targets[row][c]);
      }
      if (all.size() > before) continue;
      throw InputError("no row of {} has a number in {}\nleave that column out of --label",
                       train.data.name, quote(spec().labels[c]));
    }
    TaskSpec fitted = spec();
    fitted.grades = grades_among(all);
    return fitted;
  }

  // As under a spreadsheet's column, the last value may be the sum of the others.
  std::optional<std::string> doubt_on_training(const Split& train) const override {
    const int64_t last = train.data.rows() - 1;
    double sum = 0;
    for (int64_t row = 0; row < last; ++row) sum += train.targets[row][0];
    if (last < 4 || !(std::abs(train.targets[last][0] - sum) < 1e-4 * std::abs(sum))) {
      return std::nullopt;
    }
    return train.data.where(last) +
           ": the label is the sum of those above it; remove the row if it is their total";
  }

  Tensor losses(const LossInputs& in) const override {
    if (targets_ == 1) return distances(in.logits - in.targets, in);
    const Tensor is_known = is_finite(in.targets);
    const Tensor error = select(is_known, in.logits - select(is_known, in.targets, 0), 0);
    return row_sum(distances(error, in)) / row_sum(convert(is_known, error.type()));
  }

  // The teacher's numbers are in the user's units, whatever it learnt them in.
  Matrix<float> teacher_targets(const Dataset& data, const Estimates& estimates,
                                double) const override {
    const Rescaling& standard = spec().rescaling;
    Matrix<float> all(data.rows(), targets_);
    for (int64_t row = 0; row < data.rows(); ++row) {
      for (int64_t c = 0; c < targets_; ++c) {
        const double value = estimates.values[row][c];
        all[row][c] = static_cast<float>(
            standard ? (value - standard.offsets[c]) / standard.scales[c] : value);
      }
    }
    return all;
  }

  Tensor teacher_losses(const LossInputs& in, const Tensor& wanted) const override {
    return row_mean(distances(in.logits - wanted, in));
  }

  // Each target's mean, and the mean of their variances.
  Prior prior(const Split& split, const RowWeight& weight) const override {
    Prior prior;
    for (int64_t c = 0; c < targets_; ++c) {
      const auto mean_of = [&](const auto& value) {
        double sum = 0, total = 0;
        for (int64_t row = 0; row < split.data.rows(); ++row) {
          if (std::isnan(split.targets[row][c])) continue;
          sum += weight(row) * value(split.targets[row][c]);
          total += weight(row);
        }
        return total > 0 ? sum / total : 0;
      };
      const double mean = mean_of(std::identity());
      const double variance = mean_of([&](double target) { return std::pow(target - mean, 2); });
      prior.outputs.push_back(mean);
      prior.deviations.push_back(variance > 0 ? std::sqrt(variance) : 1);
      prior.loss += variance / static_cast<double>(targets_);
    }
    return prior;
  }

  double loss(const Split& split, int64_t row, std::span<const double> values) const override {
    double sum = 0;
    for (size_t c = 0; const float target : split.targets[row]) {
      sum += std::isnan(target) ? 0 : std::pow(values[c] - target, 2);
      ++c;
    }
    return sum / known_among(split.targets[row]);
  }

  // The cut points between the grades, of one target after another.
  std::vector<double> tuned(const Split& split, const Estimates& estimates, Rows rows,
                            std::string_view) const override {
    if (!spec().grades || split.data.rows() < kLeastRowsToCalibrate) return {};
    std::vector<double> all;
    for (int64_t c = 0; c < targets_; ++c) {
      const Outcomes own = outcomes(c, split, estimates, rows);
      std::ranges::copy(best_cuts(own.actual, own.predicted, *spec().grades),
                        std::back_inserter(all));
    }
    return all;
  }

  size_t threshold_count() const override {
    return spec().grades ? targets_ * spec().grades->cuts() : 0;
  }
  bool is_threshold(double) const override { return false; }

  // The mean over the targets that any of the rows has.
  Named<double> metrics(const Split& split, const Estimates& estimates, Rows rows) const override {
    std::vector<Metrics> each;
    for (int64_t c = 0; c < targets_; ++c) each.push_back(metrics_of(c, split, estimates, rows));
    std::erase_if(each, [](const Metrics& own) { return own.count == 0; });
    Named<double> means;
    for (const auto& [name, first] : each.at(0).values) {
      double sum = 0;
      for (const Metrics& own : each) sum += own[name];
      means.add(name, sum / static_cast<double>(each.size()));
    }
    return means;
  }

  Named<Metrics> target_table(const Split& split, const Estimates& estimates,
                              Rows rows) const override {
    Named<Metrics> table;
    for (int64_t c = 0; const std::string& name : spec().labels) {
      table.add(name, metrics_of(c++, split, estimates, rows));
    }
    return table;
  }

  // Of the first targets, and of some rows that are evenly spread.
  std::vector<Plot> plots(const Split& split, const Estimates& estimates,
                          Rows rows) const override {
    constexpr int64_t kMostTargets = 6, kMostPoints = 600;
    const int64_t count = std::min(targets_, kMostTargets);
    std::vector<Plot> plots;
    for (int64_t c = 0; c < count; ++c) {
      const Outcomes own = outcomes(c, split, estimates, rows);
      Plot& plot = plots.emplace_back(Plot{"predicted", targets_ > 1 ? spec().labels[c] : ""});
      const int64_t known = std::ssize(own.actual);
      for (int64_t i = 0; i < known; i += divide_up(known * count, kMostPoints)) {
        plot.points.push_back({own.actual[i], own.predicted[i]});
      }
    }
    return plots;
  }

  // Of its target that is furthest off.
  std::optional<Mistake> mistake(const Split& split, const Estimates& estimates,
                                 int64_t row) const override {
    std::optional<Mistake> worst;
    for (int64_t c = 0; c < targets_; ++c) {
      const double actual = split.targets[row][c], predicted = estimates.values[row][c];
      if (std::isnan(actual) || (worst && std::abs(predicted - actual) <= worst->size)) continue;
      worst = {fmt::format("{:.4g}{}", actual, targets_ > 1 ? " in " + spec().labels[c] : ""),
               fmt::format("{:.4g}", predicted), std::abs(predicted - actual)};
    }
    return worst;
  }

  Names fields() const override {
    Names names{targets_ > 1 ? "values" : "value"};
    if (spec().grades) names.emplace_back(targets_ > 1 ? "grades" : "grade");
    return names;
  }

  Json blank_prediction(const Dataset&) const override {
    Json blank;
    for (const std::string& field : fields()) {
      blank[field] = by_target([](int64_t) { return Json(); });
    }
    return blank;
  }

  Json prediction(const Dataset&, const Estimates& estimates, int64_t row) const override {
    const Names names = fields();
    Json prediction = {{names[0], by_target([&](int64_t c) { return estimates.values[row][c]; })}};
    if (const std::optional<Grades> grades = spec().grades) {
      prediction[names[1]] =
          by_target([&](int64_t c) { return grade(c, *grades, estimates, row); });
    }
    return prediction;
  }

 private:
  static float known_among(std::span<const float> targets) {
    return static_cast<float>(
        std::ranges::count_if(targets, [](float x) { return !std::isnan(x); }));
  }

  // The value of a lone target, or an object.
  Json by_target(const std::function<Json(int64_t)>& value_of) const {
    if (targets_ == 1) return value_of(0);
    Json all;
    for (int64_t c = 0; c < targets_; ++c) append_member(all, spec().labels[c], value_of(c));
    return all;
  }

  static Outcomes outcomes(int64_t c, const Split& split, const Estimates& estimates, Rows rows) {
    Outcomes own;
    for (const int64_t row : rows) {
      if (std::isnan(split.targets[row][c])) continue;
      own.actual.push_back(split.targets[row][c]);
      own.predicted.push_back(estimates.values[row][c]);
      own.rows.push_back(row);
    }
    return own;
  }

  int64_t grade(int64_t c, Grades grades, const Estimates& estimates, int64_t row) const {
    const std::span<const double> all = thresholds(estimates, row);
    const double value = estimates.values[row][c];
    return std::ssize(all) == targets_ * grades.cuts()
               ? grade_of(value, grades, all.subspan(c * grades.cuts(), grades.cuts()))
               : grade_of(value, grades, halfway_cuts(grades));
  }

  Metrics metrics_of(int64_t c, const Split& split, const Estimates& estimates, Rows rows) const {
    const auto [actual, predicted, own_rows] = outcomes(c, split, estimates, rows);
    const auto count = static_cast<double>(actual.size());
    const double mean = std::accumulate(actual.begin(), actual.end(), 0.0) / count;
    double squares = 0, distances = 0, spread = 0;
    for (size_t i = 0; i < actual.size(); ++i) {
      squares += std::pow(predicted[i] - actual[i], 2);
      distances += std::abs(predicted[i] - actual[i]);
      spread += std::pow(actual[i] - mean, 2);
    }
    Metrics own{std::ssize(actual),
                {{"loss", squares / count},
                 {"pearson", pearson(actual, predicted)},
                 {"spearman", spearman(actual, predicted)},
                 {"rmse", std::sqrt(squares / count)},
                 {"mae", distances / count},
                 {"r2", 1 - ratio(squares, spread)}}};
    // A model from elsewhere is rounded to the grades of the rows.
    if (const std::optional<Grades> grades = spec().grades ? spec().grades : grades_among(actual)) {
      LargeVector<double> graded;
      for (const int64_t row : own_rows) {
        graded.push_back(static_cast<double>(grade(c, *grades, estimates, row)));
      }
      own.values.add("qwk", quadratic_kappa(actual, graded));
    }
    return own;
  }

  int64_t targets_;
};

}  // namespace

const TaskInfo kRegress{.name = "regress",
                        .has_numbers = true,
                        .problem_type = "regression",
                        .metrics = {kLossMetric,
                                    {"pearson"},
                                    {"spearman"},
                                    {.name = "rmse", .is_lower_better = true},
                                    {.name = "mae", .is_lower_better = true, .is_minor = true},
                                    {.name = "r2", .is_minor = true},
                                    {.name = "qwk", .needs_grades = true}},
                        .best_by = "rmse",
                        .flags = {"--pooling", "--teacher"},
                        .losses = {"huber", "l1"},
                        .describe = name_targets,
                        .make = make<Regress>};

}  // namespace octavo
