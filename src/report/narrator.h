// Tells a person what is happening, on standard error.
#pragma once

#include <set>

#include "base/events.h"
#include "report/runs_progress.h"

namespace octavo {

class Narrator {
 public:
  void operator()(const Event& event);
  void clear() { console_.clear(); }

 private:
  void tell(const auto& /*any other*/) {}
  void tell(const event::Devices& devices);
  void tell(const event::Following& following);
  void tell(const event::Note& note);
  void tell(const event::Download& download);
  void tell(const event::Reading& reading);
  void tell(const event::Data& data);
  void tell(const event::Task& task);
  void tell(const event::Model& model);
  void tell(const event::Waiting& waiting);
  void tell(const event::Compiled& compiled);
  void tell(const event::Start& start);
  void tell(const event::Resuming& resuming);
  void tell(const event::Step& step);
  void tell(const event::Predicting& predicting);
  void tell(const event::Evaluation& evaluation);
  void tell(const event::Checkpoint& checkpoint);
  void tell(const event::Scored& scored);
  void tell(const event::End& end);
  void tell(const event::Fitted& fitted);
  void tell(const event::Runs& runs);
  void tell(const event::FoldsEnd& end);
  void tell(const event::SweepEnd& end);
  void tell(const event::Blended& blended);
  void show_outcome(const RunSummary& summary);
  void show_outcome_in_brief(const RunSummary& summary);

  // Of several runs, each line has the name of its own.
  std::string of_this_run(const std::string& line) const;
  void say(const std::string& line);
  void say(const Names& lines);
  // Unless another run has said the same.
  void say_once(const std::string& line);

  Console console_;
  std::string run_;  // Of the event that is being told.
  std::set<std::string> said_;
  std::optional<RunsProgress> runs_;
  std::map<std::string, int64_t> told_ends_;  // Those of --finish-in, for each run.
  int64_t steps_ = 0, resumed_step_ = 0;
  bool was_waiting_ = false;
  double last_time_ = 0, seconds_since_last_ = 0;  // Of any event.
  double training_seconds_ = 0;
  double examples_ = 0, tokens_ = 0, flops_ = 0, host_wait_seconds_ = 0;
  std::optional<double> peak_flops_;
  double loss_ = 0;  // A moving average.
};

}  // namespace octavo
