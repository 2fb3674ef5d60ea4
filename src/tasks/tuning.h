// Tunes a model's calibration and thresholds on labelled rows, and scores it there without
// flattery.
#pragma once

#include "base/matrix.h"
#include "tasks/task.h"

namespace octavo {

struct Tuning {
  bool calibrates = true;
  bool sets_thresholds = true;
  bool cross_fits = true;
  std::string metric;  // That the thresholds are for. Without one, the task chooses.
};

struct Tuned {
  TaskSpec task;        // As tuned on all the rows.
  Estimates estimates;  // By that task.
  Scores scores;        // In which no row has had a say in what it is judged by.
};

Tuned tune(const Task& task, const Split& split, const Matrix<float>& logits, const Tuning& how);

// ---- Calibration: the scale and the offset of logits that make their probabilities true

// With fewer rows, or fewer on either side of a label, a fit would follow their noise.
constexpr int64_t kLeastRowsToCalibrate = 100, kLeastOfASideToCalibrate = 10;

struct Calibration {
  double scale = 1, offset = 0;  // The scale is above 0, so the rows keep their order.
};

// Platt's scaling of one logit for each row, whose target is a probability.
Calibration calibrate_sigmoid(std::span<const float> logits, std::span<const float> targets);

// One scale for all classes, which leaves the likeliest one as it is. A row's targets are a class's
// index, or a probability for each.
double calibrate_softmax(const Matrix<float>& logits, const Matrix<float>& targets, Rows rows);

}  // namespace octavo
