#include "train/subsets.h"

#include <cmath>

namespace octavo {

Split hold_out(Split& train, const Task& task, double fraction, Random random,
               const Events& events) {
  const int64_t rows = train.data.rows();
  const int64_t wanted = std::max<int64_t>(1, std::llround(fraction * static_cast<double>(rows)));
  const bool is_qa = task.spec().kind == TaskKind::kQa;
  std::vector<bool> is_picked =
      is_qa ? pick_groups(task.strata(train), wanted, random)
            : pick_stratified(task.strata(train), wanted, /*leaves_one=*/true, random);
  Dataset valid = train.data.only(is_picked);
  if (valid.rows() == 0) {
    throw InputError("{} has too few {} to set any aside\nadd more, or leave out --valid-fraction",
                     train.data.name, is_qa ? "contexts" : "rows");
  }
  if (valid.columns.id.empty()) {
    valid.columns.id = "row";
    for (int64_t row = 0; row < rows; ++row) {
      if (is_picked[row]) valid.ids.push_back(std::to_string(row + 1));
    }
    valid.seal();
  }
  is_picked.flip();
  train = with_targets(train.data.only(is_picked), task, events);
  events.note(fmt::format("set aside {} of {} for validation", with_commas(valid.rows()),
                          counted(rows, "row")));
  return with_targets(std::move(valid), task, events);
}

void sample_rows(Split& split, const Task& task, int64_t rows, Random random,
                 const Events& events) {
  const int64_t all = split.data.rows();
  if (all <= rows) return;
  const Strata strata = task.spec().kind == TaskKind::kQa ? Strata(all) : task.strata(split);
  split = with_targets(split.data.only(pick_stratified(strata, rows, /*leaves_one=*/false, random)),
                       task, events);
  events.note(fmt::format("{}: took a sample of {} of {}", split.data.name, with_commas(rows),
                          counted(all, "row")));
}

}  // namespace octavo
