// Carries out the runs of folds and sweeps. A thread for each share of the devices takes one run
// after another from a queue.
#include <deque>
#include <thread>

#include "base/arithmetic.h"
#include "job/group_paths.h"
#include "run/run.h"
#include "runtime/launcher.h"
#include "step/side_by_side.h"
#include "train/train.h"
#include "train/trial_runs.h"

namespace octavo {
namespace {

// One run of a trial.
struct Entry {
  TrialRuns& trial;
  int run;
  bool is_wanted;                     // By --only-folds.
  std::optional<int64_t> most_steps;  // As an earlier command has fitted its trial's other folds.

  bool is_settled() const { return trial.summary(run) || trial.divergence() != nullptr; }
};

// Takes its model and its corpus from its trial.
class EntryWorker : public Worker {
 public:
  EntryWorker(Session& session, const TrainOptions& options, const DataFiles& files,
              const Entry& entry)
      : Worker(session, options, files), entry_(entry) {}

 private:
  Job make(const Settings& settings) const override {
    return entry_.trial.job_of(entry_.run, settings, session().events());
  }

  const Entry& entry_;
};

// The exception that is being handled, with the name of its run.
std::exception_ptr failure_of(const Entry& entry) {
  const std::string name = entry.trial.name(entry.run);
  try {
    throw;
  } catch (const InputError& error) {
    return std::make_exception_ptr(InputError("{}: {}", name, error.what()));
  } catch (const OutOfDeviceMemory& error) {
    return std::make_exception_ptr(OutOfDeviceMemory("{}: {}", name, error.what()));
  } catch (const std::exception& error) {
    return std::make_exception_ptr(Error("{}: {}", name, error.what()));
  }
}

// What reading, scoring and writing all of a trial's predictions may take.
double seconds_to_join(const Job& job) {
  constexpr double kLeast = 0.5, kForARow = 3e-5, kForAValue = 5e-6;
  const Corpus& corpus = job.corpus;
  if (!corpus.folds) return kLeast;
  const int64_t rows = corpus.train->data.rows() + (corpus.test ? corpus.test->data.rows() : 0);
  return kLeast + static_cast<double>(rows) *
                      (kForARow + kForAValue * static_cast<double>(job.model.config.head.outputs));
}

class Study {
 public:
  // Reads all the jobs. The references must outlive this object.
  Study(const TrainOptions& options, const std::vector<Trial>& trials, Session& session,
        GroupFolder& folder, const DataFiles& files, const Stopwatch& watch)
      : options_(options),
        hardware_(session.hardware()),
        events_(session.events(), ""),
        folder_(folder),
        files_(files),
        watch_(watch),
        jobs_(make_jobs(trials, devices_of_a_run(options, hardware_), files, events_)) {
    // Downloads are the same for all runs, and are no part of any one's time.
    for (const Job& job : jobs_) job.model.base->files.weights();
    events_.begin(Phase::kPlanning);
    for (const Trial& trial : trials) {
      TrialRuns& runs = trials_.emplace_back(trial, jobs_[trials_.size()], folder, events_);
      const std::set<int> wanted = wanted_folds(runs.job());
      for (int run = 0; run < runs.count(); ++run) {
        entries_.push_back({runs, run, wanted.contains(run)});
      }
    }
    sharing_ = choose_side_by_side(jobs_, hardware_, host_memory().available);
    shares_ = session.divided(sharing_.parallel_runs);
    for (Session& share : shares_) share.keep_programs();
  }

  RunSummary operator()() {
    take_over();
    work(shares_[0]);
    threads_.clear();
    if (failure_) fail();
    if (cause_) throw Stopped(conclude(start(RunStatus::kStopped)));
    RunSummary summary = conclude(start(RunStatus::kDone));
    if (summary.status == RunStatus::kFailed) throw Error("{}", *summary.error);
    return summary;
  }

 private:
  using Act = std::function<std::optional<RunSummary>(PreparedRun&, const TrainOptions&)>;

  bool is_sweep() const { return !options_.sweep.empty(); }

  // ---- One run

  bool is_overwritten(const Entry& entry) const {
    return options_.overwrite && !has_changed_ && entry.is_wanted;
  }

  fs::path source_of(const Entry& entry) const {
    return options_.resume_from.empty() ? "" : options_.resume_from / entry.trial.name(entry.run);
  }

  TrainOptions options_of(const Entry& entry) const {
    TrainOptions own = entry.trial.trial().options;
    own.out = options_.out / entry.trial.name(entry.run);
    own.overwrite = is_overwritten(entry);
    const fs::path source = source_of(entry);
    const bool is_further =
        !source.empty() &&
        step_reached(source) > (own.overwrite ? std::nullopt : step_reached(own.out));
    own.resume_from = is_further ? source : "";
    const auto joins = static_cast<double>(std::min(trials_.size(), shares_.size()));
    for (std::optional<double>* time : {&own.time_limit, &own.finish_in}) {
      if (*time) **time -= watch_.seconds() + joins * seconds_to_join(entry.trial.job());
    }
    return own;
  }

  // Calls `act` unless an earlier command has ended the run, and records any summary.
  void take_turn(const Entry& entry, const Session& share, const Act& act) {
    events_.throw_if_stop_requested();
    const Events events(events_, entry.trial.name(entry.run));
    bool has_turn = true;
    try {
      Session session(share, events);
      events.emit(session.describe());
      const TrainOptions own = options_of(entry);
      RunFolder folder(own);
      EntryWorker worker(session, own, files_, entry);
      PreparedRun run(worker, folder);
      std::optional<RunSummary> summary = run.finished();
      if (!summary && is_sweep()) summary = run.diverged(source_of(entry));
      if (!summary) summary = act(run, own);
      const bool has_stopped = summary && summary->status == RunStatus::kStopped;
      has_turn = false;
      events.emit(event::TurnEnd{summary && !has_stopped});  // The lock may be long in coming.

      const std::scoped_lock lock(mutex_);
      entry.trial.count_compiles(worker.compiles());
      if (summary) entry.trial.record(entry.run, *summary, worker.loaded_job().corpus);
      // While the worker lives, so as not to wait for a compile that it has begun.
      if (has_stopped) throw Stopped(*summary);
    } catch (...) {
      if (has_turn) events.emit(event::TurnEnd());
      throw;
    }
  }

  // `place` is in the queue.
  void train(size_t place, const Session& share) {
    const Entry& entry = *queue_[place];
    const auto lanes = std::ssize(shares_);
    const TimeShare time{static_cast<int>(divide_up(std::ssize(queue_), lanes) -
                                          static_cast<int64_t>(place) / lanes),
                         entry.most_steps,
                         /*may_refuse=*/place < shares_.size()};
    const Stopwatch watch;
    take_turn(entry, share, [&](PreparedRun& run, const TrainOptions& own) {
      if (own.time_limit && *own.time_limit <= overhead_) {
        throw Stopped({.stopped_by = StopCause::kTimeLimit});
      }
      try {
        RunSummary summary = run.carry_out(watch, time, [&] { make_way_for(entry); });
        overhead_ =
            summary.seconds->total() - summary.seconds->training - summary.seconds->compiling;
        return std::optional(summary);
      } catch (const Diverged&) {
        std::optional<RunSummary> summary = summary_with(RunStatus::kFailed, own.out);
        if (!is_sweep() || !summary) throw;
        return summary;
      }
    });
    const std::scoped_lock lock(mutex_);
    if (entry.trial.is_complete()) entry.trial.conclude(start(RunStatus::kDone));
    write_progress(start(RunStatus::kStopped));
  }

  // ---- All of them

  // Every run that stays is checked, and copied from --resume-from, before any is trained.
  void take_over() {
    Names names;
    for (const Entry& entry : entries_) {
      const RunFolder checked(options_of(entry));
      if (entry.is_wanted) names.push_back(entry.trial.name(entry.run));
    }
    folder_.open();
    for (TrialRuns& trial : trials_) trial.open();
    events_.emit(event::Runs{names, sharing_});
    for (const Entry& entry : entries_) take_over(entry);

    for (Entry& entry : entries_) {
      if (!entry.is_wanted || entry.is_settled()) continue;
      queue_.push_back(&entry);
      for (int run = 0; run < entry.trial.count(); ++run) {
        const std::optional<RunSummary>& other = entry.trial.summary(run);
        if (other) entry.most_steps = std::max(entry.most_steps, other->fitted_steps);
      }
    }
    for (TrialRuns& trial : trials_) {
      if (trial.is_complete()) trial.conclude(start(RunStatus::kDone));
    }
    require_disk_space_for_all();
  }

  void take_over(const Entry& entry) try {
    const TrainOptions own = options_of(entry);
    const bool has_begun = step_reached(own.out) || !own.resume_from.empty() ||
                           summary_with(RunStatus::kFailed, own.out);
    if (own.overwrite || !has_begun) return;
    take_turn(entry, shares_[0], [](PreparedRun& run, const TrainOptions&) {
      run.fetch();
      return std::nullopt;
    });
  } catch (const InputError& error) {
    if (!options_.overwrite) throw;
    throw InputError(
        "{}\n--overwrite leaves the folds that --only-folds does not name; leave that out to "
        "replace all",
        error.what());
  }

  void require_disk_space_for_all() const {
    int64_t at_end = 0, passing = 0, held = 0;
    DiskUse use;
    for (const TrialRuns* last = nullptr; const Entry* entry : queue_) {
      if (std::exchange(last, &entry->trial) != &entry->trial) {
        use = disk_use(last->job(), StepLayout(last->job(), shares_[0].hardware()));
      }
      at_end += use.at_end;
      passing = std::max(passing, use.most - use.at_end);
      held += bytes_under(options_.out / entry->trial.name(entry->run));
    }
    const int64_t at_once = std::min(std::ssize(shares_), std::ssize(queue_));
    require_disk_space(at_end + at_once * passing, folder_.path(), held);
  }

  std::optional<size_t> next_place() {
    const std::scoped_lock lock(mutex_);
    while (next_ < queue_.size() && queue_[next_]->is_settled()) ++next_;
    if (cause_ || failure_ || next_ == queue_.size()) return std::nullopt;
    return next_++;
  }

  // A failure stops the runs beside it, each with a checkpoint.
  void work(const Session& share) {
    while (const std::optional<size_t> place = next_place()) {
      std::optional<StopCause> cause;
      std::exception_ptr failure;
      try {
        train(*place, share);
      } catch (const Interrupted&) {
        cause = StopCause::kSignal;
      } catch (const Stopped& stopped) {
        cause = stopped.summary().stopped_by;
      } catch (const std::exception&) {
        failure = failure_of(*queue_[*place]);
        events_.request_stop();
      }
      const std::scoped_lock lock(mutex_);
      if (!cause_) cause_ = cause;
      if (!failure_) failure_ = failure;
    }
  }

  // Called when a run is compiled and about to write. The first is alone until then, so what is
  // wrong with all is found once, with nothing lost. --overwrite then clears all of its runs
  // together, so that no later command takes an old one for a new one.
  void make_way_for(const Entry& writer) {
    const std::scoped_lock lock(mutex_);
    if (is_sweep()) folder_.withdraw_results();
    for (TrialRuns& trial : trials_) {
      if (&trial == &writer.trial || (options_.overwrite && !trial.is_complete())) {
        trial.withdraw_results(options_.overwrite);
      }
    }
    write_progress(start(RunStatus::kStopped));
    if (has_changed_) return;
    for (const Entry* entry : queue_) {
      const TrainOptions own = options_of(*entry);
      if (own.overwrite && entry != &writer && !entry->is_settled() && fs::exists(own.out)) {
        RunFolder(own).clear(events_);
      }
    }
    if (options_.overwrite && is_sweep()) folder_.set_aside_from(std::ssize(trials_), events_);
    has_changed_ = true;
    for (size_t i = 1; i < shares_.size(); ++i) {
      threads_.emplace_back([this, i] { work(shares_[i]); });
    }
  }

  // ---- The summaries

  RunSummary start(RunStatus status) const {
    return {.status = status,
            .stopped_by = status == RunStatus::kStopped ? cause_ : std::nullopt,
            .platform = hardware_.platform,
            .devices = hardware_.devices(),
            .peak_rss_mb = peak_rss_mb()};
  }

  void write_progress(const RunSummary& start) const {
    for (const TrialRuns& trial : trials_) trial.write_progress(start);
    if (is_sweep()) write_json(folder_.summary(), rank_trials(trials_, start, folder_.path()));
  }

  [[noreturn]] void fail() const try {
    std::rethrow_exception(failure_);
  } catch (const std::exception& error) {
    RunSummary failed = start(RunStatus::kFailed);
    failed.error = error.what();
    try {
      if (has_changed_) write_progress(failed);
    } catch (const std::exception&) {  // The disk may be full, and the first error says more.
    }
    throw;
  }

  RunSummary conclude(const RunSummary& start) {
    for (TrialRuns& trial : trials_) trial.conclude(start);
    if (!is_sweep()) return trials_[0].outcome(start);

    const Sweep sweep = rank_trials(trials_, start, folder_.path());
    // A stop before any change leaves an earlier command's results as they are.
    if (start.stopped_by && !has_changed_ && fs::exists(folder_.summary())) return sweep.whole;
    for (const char* name :
         {"predictions/oof.csv", "predictions/valid.csv", "predictions/test.csv"}) {
      const fs::path best = trial_folder(folder_.path(), sweep.best_trial.value_or(0) - 1) / name;
      if (sweep.best_trial && fs::exists(best)) copy_whole(best, folder_.path() / name);
    }
    events_.emit(event::SweepEnd{sweep});
    write_json(folder_.summary(), sweep);
    return sweep.whole;
  }

  const TrainOptions& options_;
  const Hardware& hardware_;
  const Events events_;  // A request to stop here reaches all runs, and no further.
  GroupFolder& folder_;
  const DataFiles& files_;
  const Stopwatch& watch_;
  const std::vector<Job> jobs_;
  std::deque<TrialRuns> trials_;
  std::vector<Entry> entries_;
  SideBySide sharing_;
  std::vector<Session> shares_;
  std::vector<const Entry*> queue_;
  bool has_changed_ = false;          // Whether any run has begun to write.
  std::atomic<double> overhead_ = 0;  // The seconds that the last run took beside its steps.

  std::mutex mutex_;  // For what follows, and for the trials' results.
  size_t next_ = 0;
  std::optional<StopCause> cause_;
  std::exception_ptr failure_;
  std::vector<std::jthread> threads_;  // Last, so that they end first.
};

}  // namespace

RunSummary train_several(const TrainOptions& options, const Events& events, Session* session) {
  const Stopwatch watch;
  require_one_host(expected_hosts(options.devices));
  const std::vector<Trial> trials = trials_of(options);
  GroupFolder folder(options.sweep.empty() ? kFoldsGroup : kSweepGroup, options);
  for (const Trial& trial : trials) {
    require_apart(concat({places_read_for(trial.options.model), places_read_for(options.teacher)}),
                  {options.out});
  }
  events.begin(Phase::kOpeningData);
  const DataFiles files(options, events);
  std::optional<Session> own;
  if (session == nullptr) session = &own.emplace(with_devices_to_share(options), events);
  return Study(options, trials, *session, folder, files, watch)();
}

}  // namespace octavo
