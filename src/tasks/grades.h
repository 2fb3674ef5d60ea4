// Scores that are whole numbers, such as an essay's: the cut points that turn a model's value into
// one, and the quadratic weighted kappa (Cohen, 1968) by which they are judged.
#pragma once

#include <span>
#include <vector>

#include "tasks/task_spec.h"

namespace octavo {

// Their range, if all values are whole, and there are from 2 to about 100 in it. NaN is passed
// over.
std::optional<Grades> grades_among(std::span<const double> values);

// One between each two neighbouring grades.
std::vector<double> halfway_cuts(Grades grades);

// The lowest, and one more for each cut that the value reaches.
int64_t grade_of(double value, Grades grades, std::span<const double> cuts);

double quadratic_kappa(std::span<const double> actual, std::span<const double> graded);

// From halfway, it moves one cut after another to where the kappa is highest, until none gains.
std::vector<double> best_cuts(std::span<const double> actual, std::span<const double> values,
                              Grades grades);

}  // namespace octavo
