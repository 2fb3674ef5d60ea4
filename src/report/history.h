// What a run's events come to, over all of its commands.
#pragma once

#include "base/json.h"
#include "report/chart.h"

namespace octavo {

struct History {  // NOLINT(bugprone-exception-escape): Json's own destructor allocates.
  // From the folder's events.jsonl, as far as it has been written.
  static History read(const fs::path& folder);

  void operator()(const Json& event);

  int64_t steps() const { return start.at("settings").at("steps"); }
  // Of each part of the work.
  Json seconds() const;
  double total_seconds() const;

  std::string name;
  // The last event of each kind, or null. `end` is the last command's, and `best` is an evaluation.
  Json command, devices, start, best, mistakes, end;
  std::vector<std::string> notes;  // The last command's.
  double time = 0;
  int64_t step = 0;
  double examples = 0;

  Curve loss, learning_rate, grad_norm;
  std::vector<std::pair<std::string, Curve>> valid;  // For each metric.

 private:
  void add_evaluation(const Json& event);

  // Those of earlier commands, and those of the last as it told them.
  Json earlier_seconds_ = Json::object(), told_seconds_ = Json::object();
  double told_at_ = 0, last_step_at_ = 0;
};

// The members of a metrics object that are metrics: no count, no table, and none that is undefined.
std::vector<std::pair<std::string, double>> metrics_in(const Json& scores);

}  // namespace octavo
