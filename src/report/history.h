// What a run's events come to, over all of its commands.
#pragma once

#include "base/events.h"
#include "report/chart.h"
#include "tasks/task_spec.h"

namespace octavo {

struct History {  // NOLINT(bugprone-exception-escape): Json's own destructor allocates.
  // From the folder's events.jsonl, as far as it has been written.
  static History read(const fs::path& folder);

  void operator()(const Event& event);

  int64_t steps() const { return fitted_steps.value_or(start.steps()); }
  Timing seconds() const;
  const TaskInfo* task() const;  // Null if this program has none of that name.
  // That of the best model. An earlier release's run has none.
  const event::Appraisal* appraisal() const {
    return best && appraisal_ && appraisal_->step == best->step ? &*appraisal_ : nullptr;
  }

  std::string name;
  // The last event of each kind.
  std::optional<event::Command> command;
  event::Devices devices;
  event::Start start;
  std::optional<event::Evaluation> best;
  std::optional<event::Mistakes> mistakes;
  // The last command's.
  std::optional<RunSummary> end;
  Names notes;
  std::optional<int64_t> fitted_steps;

  double time = 0;
  int64_t step = 0;
  double examples = 0;

  Curve loss, learning_rate, grad_norm;
  Named<Curve> valid;  // For each metric.

 private:
  void add(const event::Step& done);
  void add(const event::Evaluation& evaluation);

  std::optional<event::Appraisal> appraisal_;

  // Those of earlier commands, and those of the last as it told them.
  Timing earlier_seconds_, told_seconds_;
  double told_at_ = 0, last_step_at_ = 0;
};

}  // namespace octavo
