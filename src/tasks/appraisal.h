// How good a model is: how sure its scores are, what the prior would score, and its plots.
#pragma once

#include "tasks/task.h"

namespace octavo {

// Nothing for a metric that is missing or undefined.
std::optional<double> finite_value(const Named<double>& values, std::string_view name);

// Half of each metric's interval of 95% on the split, as some of its rows tell. A metric that no
// rows change has none.
Named<double> margins(const Task& task, const Split& split, const Estimates& estimates, Rows rows);

// `scores` are those of `estimates`. Of a large split it takes a sample.
event::Appraisal appraise(const Task& task, const Split& split, const Estimates& estimates,
                          const Scores& scores);

// ---- For the tasks' own plots

// Whether a row has one label.
struct Decision {
  double probability;
  bool is_actual, is_given;
};

// ROC, precision by recall, and calibration. None, unless some are actual and some are not.
std::vector<Plot> plots_of(std::vector<Decision> decisions, const std::string& subject = "");

}  // namespace octavo
