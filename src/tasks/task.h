// A task is a head, targets, a loss, a decoder and metrics.
#pragma once

#include "batch/packing.h"
#include "batch/sampler.h"
#include "data/bad_rows.h"
#include "tasks/estimates.h"
#include "tasks/losses.h"
#include "tasks/task_spec.h"

namespace octavo {

// A file with its targets: a row of them for each example or group, or for each token where words
// have the labels. There are none without labels.
struct Split {
  Dataset data;
  Matrix<float> targets;
  // Under a teacher: the last so many rows have no label, and their targets count for nothing.
  int64_t unlabelled_rows = 0;
  Matrix<float> teacher_targets;  // Task::teacher_targets, once the teacher has run.

  bool has_targets() const { return targets.rows() > 0; }
  // The rows [first, last) of `targets` that are an example's.
  std::pair<int64_t, int64_t> targets_of(int64_t example) const;
};

struct Mistake {
  std::string actual, predicted;
  double size = 0;  // The probability that the model gave it, or for a number the error.
  std::vector<Mark> actual_marks, predicted_marks;
};

// With fewer, a model is not held against the prior.
constexpr int64_t kLeastRowsToJudge = 20;

// The best that a model can do without reading the texts.
struct Prior {
  std::vector<double> outputs;  // Of the head.
  double loss = 0;
  std::vector<double> deviations;  // Of numbers, around those outputs. None is 0.
};

// From the weight of each class among so many rows. Each gets half a row more, so one that has none
// is unlikely and not impossible.
Prior prior_of_classes(std::span<const double> totals, int64_t rows);

using RowWeight = std::function<double(int64_t row)>;
inline double equal_weight(int64_t) { return 1; }

class Task {
 public:
  explicit Task(TaskSpec spec) : spec_(std::move(spec)) {}
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;

  const TaskSpec& spec() const { return spec_; }

  virtual int64_t target_columns() const { return 1; }
  // A row whose label does not fit the task is bad.
  virtual Matrix<float> targets(const Dataset& data, BadRows& bad) const = 0;
  // What the loss reads of each example, which is by default its row of the split's targets, as
  // standard scores if they are numbers. `split` must outlive them.
  virtual BatchFields batch_fields(const Split& split) const;
  // How many terms an example's loss is the mean of. A step's loss is the mean of all terms.
  // By default there is one, and a group's is its first example's.
  virtual float terms(const Split& split, int64_t example) const;
  // For groups: how many targets each row of a step has, and their values, which start as 0.
  virtual int64_t step_columns(int64_t /*batch_size*/) const { return 0; }
  virtual void step_targets(const Split&, Rows, Matrix<float>& /*targets*/) const {}
  // The rows of each label, if the task has labels.
  virtual std::vector<int64_t> label_counts(const Split&) const { return {}; }
  // Rows that are alike, for a sample to have its share of each kind.
  virtual Strata strata(const Split& split) const { return Strata(split.data.rows()); }
  // A row's label as the task understands it.
  virtual Json label(const Split& split, int64_t row) const { return split.data.label(row); }
  // This task, with what only the training targets tell.
  virtual TaskSpec fitted_to(const Split& /*train*/) const { return spec_; }

  // A line on labels that are legal, but would make a model or its scores mislead.
  virtual std::optional<std::string> doubt_on_training(const Split&) const { return {}; }
  virtual std::optional<std::string> doubt_on_scoring(const Split&) const { return {}; }

  // Each slot's loss, or each group's: [slots, 1]. That of an empty one is finite.
  virtual Tensor losses(const LossInputs& in) const = 0;

  // ---- Under a teacher. By default its estimates are the probabilities of classes.

  // For rows without labels. They are zeros, wherever a label would give a target.
  virtual Matrix<float> blank_targets(const Dataset& data) const {
    return {data.units(), target_columns()};
  }
  // What the model is to learn from the teacher's estimates: a row for each example or group, or
  // for each token if the head does not pool.
  virtual Matrix<float> teacher_targets(const Dataset& data, const Estimates& estimates,
                                        double temperature) const;
  // As `losses`, for those in place of the targets. The logits come divided by the temperature.
  virtual Tensor teacher_losses(const LossInputs& in, const Tensor& wanted) const;

  // ---- Scoring

  virtual Prior prior(const Split& split, const RowWeight& weight) const = 0;
  // Whether a model's scores on a labelled split are clearly better than its prior's.
  virtual bool beats_prior(const Split& split, const Scores& scores) const;

  // `logits` has a row for each example, or for each token if the head does not pool.
  virtual Estimates decode(const Split& split, const Matrix<float>& logits) const;
  // The sizes of a row's estimates. That of its list may be known to the model alone.
  virtual int64_t value_count() const { return spec_.outputs(); }
  virtual std::optional<size_t> list_size(const Dataset&, int64_t /*row*/) const { return 0; }
  // Turns one example's outputs into its estimates.
  virtual void activate(std::span<double>) const {}
  // A row's loss, from its estimates.
  virtual double loss(const Split& split, int64_t row, std::span<const double> values) const = 0;

  // What suits some rows of a labelled split best, or else what the task has now. The thresholds
  // are for `metric`, if that is given and the task can heed it.
  virtual Rescaling calibration(const Split&, const Matrix<float>&, Rows) const {
    return spec_.rescaling;
  }
  virtual std::vector<double> tuned(const Split&, const Estimates&, Rows,
                                    std::string_view /*metric*/) const {
    return spec_.thresholds;
  }

  virtual size_t threshold_count() const { return 0; }
  virtual bool is_threshold(double value) const { return value >= 0 && value <= 1; }

  // Over some rows of a labelled split.
  virtual Named<double> metrics(const Split& split, const Estimates& estimates,
                                Rows rows) const = 0;
  virtual ClassTable class_table(const Split&, const Estimates&, Rows) const { return {}; }
  virtual Named<Metrics> target_table(const Split&, const Estimates&, Rows) const { return {}; }

  virtual std::vector<Plot> plots(const Split&, const Estimates&, Rows) const { return {}; }

  // Nothing, if the model has a labelled row right.
  virtual std::optional<Mistake> mistake(const Split&, const Estimates&, int64_t row) const = 0;

  // The members of a prediction but for any `scores`.
  virtual std::vector<std::string> fields() const = 0;
  virtual Json prediction(const Dataset& data, const Estimates& estimates, int64_t row) const = 0;
  // With every member that a prediction for `data` may have, and null for each value. By default
  // those are the fields, and a score for each label.
  virtual Json blank_prediction(const Dataset& data) const;

 protected:
  Json scores(std::span<const double> probabilities) const;
  double mean_loss(const Split& split, const Estimates& estimates, Rows rows) const;
  const std::vector<double>& thresholds(const Estimates& estimates, int64_t row) const {
    const std::optional<CrossFit>& fit = estimates.cross_fit;
    return fit ? fit->thresholds[fit->folds[row]] : spec_.thresholds;
  }

 private:
  TaskSpec spec_;
};

// For TaskInfo::make.
template <class Own>
std::unique_ptr<Task> make(const TaskSpec& spec) {
  return std::make_unique<Own>(spec);
}

inline std::unique_ptr<Task> make_task(const TaskSpec& spec) { return spec.info->make(spec); }

// The split with its targets, if it has labels. Bad rows are refused, or left out with a note.
Split with_targets(Dataset data, const Task& task, const Events& events);

// Whether estimates that were stored have the sizes that the task gives.
bool fits(const Estimates& estimates, const Task& task, const Dataset& data);

// The rows [first, last).
Split slice(const Split& split, int64_t first, int64_t last);

LargeVector<int64_t> all_rows(const Split& split);

Scores score(const Task& task, const Split& split, const Estimates& estimates);

}  // namespace octavo
