// The runs of one trial, which are its folds or a single one, and what is made of them. Private to
// train/.
#pragma once

#include <deque>

#include "job/trials.h"
#include "run/group_folder.h"

namespace octavo {

class TrialRuns {
 public:
  // Checks its folder, and writes nothing. Without a sweep, that is `whole`. The arguments must
  // outlive this object.
  TrialRuns(const Trial& trial, const Job& job, GroupFolder& whole, const Events& events);

  const Trial& trial() const { return trial_; }
  const Job& job() const { return job_; }
  int count() const { return static_cast<int>(summaries_.size()); }

  // ---- Each of its runs, from 0

  // That of its folder within the whole, such as "trial-2/fold-1".
  fs::path name(int run) const;
  Job job_of(int run, const Settings& settings, const Events& events) const;
  const std::optional<RunSummary>& summary(int run) const { return summaries_[run]; }
  // `corpus` has its labels in the order of the model's outputs.
  void record(int run, const RunSummary& summary, const Corpus& corpus);
  void count_compiles(int count) { compiles_ += count; }

  // ---- All of them

  int compiles() const { return compiles_; }
  bool is_complete() const;
  // The summary of a run that has diverged, if any.
  const RunSummary* divergence() const;

  void open();
  // Before one of its runs changes. With `sets_aside`, the folds that it no longer has are renamed.
  void withdraw_results(bool sets_aside);
  // These two take the summary's first members from `start`. The second joins the folds'
  // predictions if all are done, and does nothing after that.
  void write_progress(const RunSummary& start) const;
  void conclude(const RunSummary& start);

  // The summary of its run, or that of all its folds.
  RunSummary outcome(const RunSummary& start) const;

 private:
  CrossValidation summary_so_far(const RunSummary& start) const;
  void join_predictions(CrossValidation& all) const;

  const Trial& trial_;
  const Job& job_;
  const Events& events_;
  std::optional<GroupFolder> own_folder_;
  GroupFolder* folds_ = nullptr;  // If it has any.

  std::vector<std::optional<RunSummary>> summaries_;
  std::optional<Corpus> trained_corpus_;
  std::optional<RunSummary> joined_;
  int compiles_ = 0;
  bool has_changed_ = false;
};

// The summary of the sweep in `folder`, as far as its trials are done. It has failed if all have
// diverged.
Sweep rank_trials(const std::deque<TrialRuns>& trials, const RunSummary& start,
                  const fs::path& folder);

}  // namespace octavo
