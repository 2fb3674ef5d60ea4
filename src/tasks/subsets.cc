#include "tasks/subsets.h"

#include <algorithm>
#include <cmath>

namespace octavo {
namespace {

// A class with less than a row's share may get none.
void tell_of_lost_classes(const Split& split, const Task& task, std::string_view part,
                          const Events& events) {
  if (task.spec().info->labels_a_row != LabelsARow::kOne) return;
  const std::vector<int64_t> sizes = task.label_counts(split);
  Names lost;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] == 0) lost.push_back(task.spec().labels[i]);
  }
  if (lost.empty()) return;
  events.note(fmt::format("{}: {} has no row of {}", split.data.name, part, quote_some(lost)));
}

}  // namespace

Split hold_out(Split& train, const Task& task, double fraction, bool parts_copies, Random random,
               const Events& events) {
  const int64_t rows = train.data.rows();
  const int64_t wanted = std::max<int64_t>(1, std::llround(fraction * static_cast<double>(rows)));
  const bool has_groups = task.spec().info->strata_are_groups;
  const Strata strata = task.strata(train);
  std::vector<bool> is_picked;
  if (has_groups) {
    is_picked = pick_groups(strata, wanted, random);
  } else if (parts_copies) {
    is_picked = pick_stratified(strata, wanted, /*leaves_one=*/true, random);
  } else {
    is_picked = pick_stratified_groups(strata, first_copies(train.data), wanted, random);
  }
  const int64_t picked = std::count(is_picked.begin(), is_picked.end(), true);
  if (picked == 0 && task.spec().info->labels_a_row == LabelsARow::kOne &&
      std::ranges::max(task.label_counts(train)) == 1) {
    throw InputError(
        "{} has one row of each class, so none can be set aside\n"
        "name the column of labels with --label, add rows, or leave out --valid-fraction",
        train.data.name);
  }
  if (picked == 0) {
    throw InputError("{} has too few {} to set any aside\nadd more, or leave out --valid-fraction",
                     train.data.name, has_groups ? "contexts" : "different texts");
  }
  events.note(
      fmt::format("set aside {} of {} for validation", with_commas(picked), counted(rows, "row")));
  Split held_out = rows_to_validate(train, is_picked, task, events);
  is_picked.flip();
  train = with_targets(train.data.only(is_picked), task, events);
  return held_out;
}

Split rows_to_validate(const Split& all, const std::vector<bool>& is_picked, const Task& task,
                       const Events& events) {
  Dataset valid = all.data.only(is_picked);
  if (valid.columns.id.empty()) {
    valid.columns.id = "row";
    for (int64_t row = 0; row < all.data.rows(); ++row) {
      if (is_picked[row]) valid.ids.push_back(std::to_string(row + 1));
    }
    valid.seal();
  }
  Split held_out = with_targets(std::move(valid), task, events);
  tell_of_lost_classes(held_out, task, "the part for validation", events);
  return held_out;
}

void sample_rows(Split& split, const Task& task, int64_t rows, Random random,
                 const Events& events) {
  const int64_t all = split.data.rows();
  if (all <= rows) return;
  const Strata strata = task.spec().info->strata_are_groups ? Strata(all) : task.strata(split);
  split = with_targets(split.data.only(pick_stratified(strata, rows, /*leaves_one=*/false, random)),
                       task, events);
  events.note(fmt::format("{}: took a sample of {} of {}", split.data.name, with_commas(rows),
                          counted(all, "row")));
  tell_of_lost_classes(split, task, "the sample", events);
}

}  // namespace octavo
