// The report of one run, and the comparison of several, as HTML.
#pragma once

#include "base/clock.h"
#include "base/system.h"
#include "report/history.h"
#include "report/html.h"

namespace octavo {

std::string run_page(const History& run, bool is_live);
std::string comparison_page(const std::vector<History>& runs);
// The scores of all folds together, and the comparison of those `runs` that there are.
std::string folds_page(const CrossValidation& summary, const std::vector<History>& runs);
// The ranking, and for trials without folds their comparison.
std::string sweep_page(const Sweep& sweep, const fs::path& folder);

// What they have in common.

// For example "done", or "unfinished, at step 7 of 40".
std::string status_in_words(const History& run, bool is_live = false);
Html warnings_of(const RunSummary& summary);
// For a shell. It starts the run afresh in NAME-again. Empty if the run has no record of it.
std::string command_to_repeat(const History& run, const fs::path& name);

// Keeps a run's report.html up to date. It listens after the EventLog, whose file it starts from.
class LiveReport {
 public:
  void operator()(const Event& event);

 private:
  fs::path folder_;
  std::optional<History> history_;
  Stopwatch since_written_;
  double writing_seconds_ = 0;
};

}  // namespace octavo
