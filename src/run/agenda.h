// When a run pauses: to evaluate, to save, or because its time is up. And with
// --finish-in, when it ends.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "base/clock.h"
#include "base/system.h"
#include "job/job.h"
#include "run/run_state.h"

namespace octavo {

// What predicting a file takes.
struct PassWork {
  double flops = 0;
  double tokens = 0;
};

// Says when training must stop, for the run to save, evaluate, export and test within its limit.
class Deadline {
 public:
  Deadline(double limit, PassWork valid, PassWork test)
      : limit_(limit), valid_(valid), test_(test) {}

  // The same measurements, for a run that is to use up `limit` and not only to keep within it.
  Deadline to_fill(double limit) const;

  // Measurements, in seconds. Of those that vary, the longest counts.
  void count_step(double seconds, double flops);
  void count_checkpoint(double seconds) { checkpoint_ = std::max(checkpoint_, seconds); }
  void count_export(double seconds) { export_ = std::max(export_, seconds); }
  void count_validation(double seconds) { validation_ = std::max(validation_, seconds); }

  // Of some share of the validation rows.
  void count_sample(double seconds, double share) { sampled_ = seconds / share; }

  // Whether so many more steps fit, when `elapsed` seconds of the limit are gone.
  bool allows(int64_t steps, double elapsed) const;

  double step_seconds() const;
  double validation_seconds() const { return validation_ > 0 ? validation_ : pass_seconds(valid_); }
  // What is set aside for the end of the command.
  double closing_seconds() const;

  // How many of each there are in a mean step.
  struct Pauses {
    double evaluations = 0, checkpoints = 0;
  };
  // The steps that there is time for.
  double steps_left(double elapsed, Pauses pauses) const;
  // Those that one evaluation and one checkpoint take.
  double pause_seconds() const { return validation_seconds() + export_ + checkpoint_; }
  // Once at most, as soon as the pace shows it: a warning that the steps after `step` will not fit.
  std::optional<std::string> forecast(int64_t step, int64_t steps, double elapsed, Pauses pauses);

 private:
  double pace(Pauses pauses) const;
  double pass_seconds(const PassWork& work) const;

  double limit_;
  double pass_slowness_ = 2;  // Of a pass that has not been timed, beside training.
  PassWork valid_, test_;
  std::optional<double> first_step_;  // It warms up, and is left out of the sums.
  double steps_ = 0, seconds_ = 0, flops_ = 0;
  double checkpoint_ = 0, export_ = 0, validation_ = 0, sampled_ = 0;
  bool has_forecast_ = false;
};

// A run's place among those that must all end within --finish-in.
struct TimeShare {
  int turns = 1;  // The runs that will follow each other on its devices, with this one.
  std::optional<int64_t> most_steps;
  bool may_refuse = true;  // After others have trained, a poor run is better than a failure.
  double loading = 0;      // The seconds that each takes before its first step.
};

class Agenda {
 public:
  // `watch` has run since the command began. The references must outlive this object.
  Agenda(const Events& events, const Job& job, const Stopwatch& watch, const RunState& start,
         const TimeShare& share);

  // The run's last step.
  int64_t end() const { return end_; }
  // Moves it, if --finish-in calls for that after `step`, and says whether it has. Refuses a time
  // in which not even a short run fits.
  bool move_end(int64_t step);

  bool is_evaluation_due(int64_t step) const;
  bool is_save_due(int64_t step) const;
  // Against the clock, a checkpoint and an export are timed after the first step.
  bool is_rehearsal_due() const { return is_timed() && steps_ == 1; }
  // Under --finish-in, so many validation rows are timed once the steps are, if a guess at their
  // pace would leave much of the time unused. Otherwise 0.
  int64_t rows_to_time() const;
  void count_sample(int64_t rows, double seconds);
  bool has_time_for(int64_t step) const;
  std::string why_out_of_time() const;

  bool pauses_after(int64_t step) const;
  // The step at which the run will next consider a pause: one after `started`, or up to `most`.
  int64_t stretch_end(int64_t started, double most) const;

  // What has been done, and in how many seconds.
  void count_step(int64_t step, double seconds, double flops);
  void count_evaluation(double seconds);
  void count_export(double seconds) { deadline_.count_export(seconds); }
  void count_checkpoint(double seconds);

 private:
  bool is_timed() const { return job_.settings.time_limit || finish_at_; }
  Deadline::Pauses pauses() const;
  void check_time(int64_t step) const;
  int64_t steps_to_fill_time() const;
  int64_t wanted_end(int64_t step) const;
  bool can_spare_pause() const;

  const Events& events_;
  const Job& job_;
  const Stopwatch& watch_;
  int64_t steps_per_epoch_;
  int64_t end_, furthest_end_;
  bool may_refuse_, has_sampled_ = false;
  Deadline deadline_;                // Of --time-limit.
  std::optional<double> finish_at_;  // On the watch.
  Stopwatch since_evaluation_, since_save_;
  int64_t last_step_ = 0, steps_ = 0;  // Of this command.
};

}  // namespace octavo
