// Several models' estimates for the same rows, mixed with weights.
#pragma once

#include "tasks/task.h"

namespace octavo {

// For each label of `first`, its place among those of `other`. Nothing, if their tasks or labels
// differ.
std::optional<std::vector<size_t>> label_places(const TaskSpec& first, const TaskSpec& other);
// Gives each row's values the order of `first`.
void reorder_outputs(Estimates& estimates, std::span<const size_t> places);

class Mixture {
 public:
  // `estimates` must outlive this object.
  void add(const Estimates& estimates) { members_.push_back(&estimates); }

  // The weights that give some rows of a labelled split the least loss. None is below 0, and their
  // sum is 1.
  std::vector<double> fit(const Task& task, const Split& split, Rows rows) const;
  // The member, if any, that alone beats those weights on a metric by more than chance would. The
  // loss can overlook one that is right but timid.
  std::optional<size_t> clear_winner(const Task& task, const Split& split, Rows rows,
                                     std::span<const double> weights,
                                     std::string_view metric) const;
  // A row for each of `rows`.
  Estimates mix(std::span<const double> weights, Rows rows) const;

 private:
  void mix_values(std::span<const double> weights, int64_t row, std::span<double> values) const;
  double loss(const Task& task, const Split& split, Rows rows,
              std::span<const double> weights) const;

  std::vector<const Estimates*> members_;
};

}  // namespace octavo
