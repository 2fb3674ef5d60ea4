#include "run/run.h"

#include "base/strings.h"
#include "job/identity.h"
#include "run/checkpoint.h"
#include "run/earlier_run.h"
#include "run/loop.h"
#include "run/run_folder.h"
#include "run/validation.h"
#include "step/advice.h"
#include "step/trainer.h"

namespace octavo {
namespace {

Restart restart_at(const Checkpoint& checkpoint) {
  const RunState& state = checkpoint.state;
  return {state.step, state.unused_rows_scale, state.counters,
          std::bind_front(&Checkpoint::read, &checkpoint)};
}

class Run {
 public:
  // Compiles, and only then writes in `folder`. `worker` has read the job, and `watch` has run
  // since the command began. The arguments must outlive this object.
  Run(Worker& worker, RunFolder& folder, const EarlierRun& earlier, const Stopwatch& watch,
      const TimeShare& share, const std::function<void()>& before_writing);

  // Returns the summary of a run that is done or has stopped.
  RunSummary operator()();

 private:
  void announce(const Checkpoint* from, int64_t disk_bytes) const;
  std::optional<double> peak_flops() const;
  RunSummary conclude(RunStatus status, std::optional<StopCause> cause,
                      const std::optional<std::string>& error = {}) const;

  Worker& worker_;
  const Hardware& hardware_;
  const Events& events_;
  const RunFolder& folder_;
  Timing timing_;  // Of this command alone.
  std::optional<BestModels> best_models_;
  std::optional<Loop> loop_;
  std::optional<Scores> test_scores_;
  std::vector<std::string> warnings_;
};

Run::Run(Worker& worker, RunFolder& folder, const EarlierRun& earlier, const Stopwatch& watch,
         const TimeShare& share, const std::function<void()>& before_writing)
    : worker_(worker),
      hardware_(worker.session().hardware()),
      events_(worker.session().events()),
      folder_(folder) {
  folder.require_writable();
  const std::optional<Checkpoint> checkpoint =
      earlier.folder().empty() ? std::nullopt : earlier.checkpoint(worker.loaded_job(), events_);
  const Checkpoint* from = checkpoint ? &*checkpoint : nullptr;

  worker.plan();
  const int64_t bytes = disk_use(worker.job(), worker.layout()).most;
  require_disk_space(bytes, folder.path(), folder.bytes());
  worker.prepare(from != nullptr ? std::optional(restart_at(*from)) : std::nullopt);
  worker.prepare_test();
  best_models_.emplace(worker, timing_);
  const std::optional<double> finish_in = worker.options().finish_in;
  // So that ending the run holds no wait of unknown length.
  if (worker.options().time_limit || finish_in) {
    worker.wait_for_program(Worker::Data::kValid);
    worker.wait_for_program(Worker::Data::kTest);
  }
  if (finish_in && share.may_refuse && watch.seconds() >= *finish_in) {
    throw InputError(
        "--finish-in is too short: it has run out before this run's first step\npass a longer "
        "time");
  }

  events_.throw_if_stop_requested();  // Before --overwrite has removed anything.
  events_.begin(Phase::kPreparingFolder, folder.path());
  if (before_writing) before_writing();
  Loop::Start start{.record = record_of(worker.loaded_job(), hardware_, worker.layout().describe()),
                    .share = share};
  folder.open(start.record, earlier.folder(), from, events_);
  if (from != nullptr) {
    start.state = start.saved = from->state;
    // A run that grows takes up the new schedule.
    if (start.state.fit && start.state.fit->of != worker.job().schedule.steps) start.state.fit = {};
    start.checkpoint = step_folder(Checkpoints(folder.path()).folder(), from->state.step);
    best_models_->forget_missing(start.state);
  }
  start.share.loading = watch.seconds() - worker.compile_seconds();
  timing_.loading = start.share.loading;
  loop_.emplace(worker, *best_models_, timing_, watch, std::move(start));
  announce(from, bytes);
}

void Run::announce(const Checkpoint* from, int64_t disk_bytes) const {
  const Job& job = worker_.loaded_job();
  event::Start start{.log = folder_.events(),
                     .settings = recorded_settings(job),
                     .steps_per_epoch = job.order().steps_per_epoch(),
                     .device_memory_bytes = worker_.trainer().device_bytes(),
                     .disk_bytes = disk_bytes,
                     .peak_flops = peak_flops(),
                     .layout = worker_.layout().describe()};
  const int64_t step = loop_->state().step;
  if (from != nullptr) start.resumed = {step, from->state.evaluated};
  events_.emit(start);
  if (const auto line = Advisor(job, worker_.layout()).on_windows()) events_.note(*line);
  if (from == nullptr) return;

  events_.emit(event::Resuming{step, loop_->checkpoint()});
  const Schedule& schedule = job.schedule;
  const int64_t before = from->record.at("settings").at("steps");
  if (before == schedule.steps) return;
  events_.note(
      fmt::format("the run grows from {} to {} steps. The new schedule is {}, with {} of warm-up "
                  "to {:g}, so the rate goes on from {:.3g} and ends at {:.3g}",
                  before, schedule.steps, schedule.kind, counted(schedule.warmup_steps, "step"),
                  schedule.peak, schedule.rate(step + 1), schedule.rate(schedule.steps)));
}

RunSummary Run::operator()() try {
  const Job& job = worker_.loaded_job();
  try {
    loop_->train();
  } catch (const Interrupted&) {  // The evaluation is left for the next command.
  }
  loop_->save();
  const bool is_done = loop_->is_over();
  const bool has_given_up = loop_->state().step < loop_->last_step();
  events_.throw_if_stop_requested();

  // A run that is out of time also ranks its last model. No checkpoint knows of that, so a
  // resumed run ranks it again.
  loop_->evaluate();
  worker_.end_training();
  const KeptModel tested = best_models_->test(loop_->state());
  test_scores_ = tested.scores;
  warnings_ = warnings_on(job, loop_->state(), tested);
  if (!is_done) return conclude(RunStatus::kStopped, StopCause::kTimeLimit);
  Checkpoints(folder_.path()).keep_newest(1);
  best_models_->sweep(loop_->state());
  return conclude(RunStatus::kDone,
                  has_given_up ? std::optional(StopCause::kPatience) : std::nullopt);
} catch (const Interrupted&) {
  return conclude(RunStatus::kStopped, StopCause::kSignal);
} catch (const std::exception& error) {
  try {
    const bool has_diverged = dynamic_cast<const Diverged*>(&error) != nullptr;
    conclude(RunStatus::kFailed,
             has_diverged ? std::optional(StopCause::kDivergence) : std::nullopt, error.what());
  } catch (const std::exception&) {  // The disk may be full, and the first error says more.
  }
  throw;
}

std::optional<double> Run::peak_flops() const {
  if (!hardware_.peak_flops) return std::nullopt;
  return *hardware_.peak_flops * hardware_.devices();
}

RunSummary Run::conclude(RunStatus status, std::optional<StopCause> cause,
                         const std::optional<std::string>& error) const {
  const auto ratio = [](auto count, double per) {
    return per > 0 ? std::optional(static_cast<double>(count) / per) : std::nullopt;
  };
  // A failure may have come in the middle of a step, which leaves no rate to give.
  const double seconds = error ? 0 : timing_.training + timing_.host_wait;
  Timing timing = timing_;
  timing.compiling = worker_.compile_seconds();
  const RunState& state = loop_->state();
  const Throughput& done = loop_->throughput();
  const ModelStore& store = best_models_->store();
  const int64_t model_step = store.best_step();
  const auto model = std::ranges::find(state.kept, model_step, &KeptModel::step);
  RunSummary summary{.status = status,
                     .stopped_by = cause,
                     .error = error,
                     .platform = hardware_.platform,
                     .devices = hardware_.devices(),
                     .hosts = hardware_.hosts,
                     .steps = state.step,
                     .fitted_steps = state.fit ? std::optional(state.fit->end) : std::nullopt,
                     .examples = state.examples,
                     .skipped_steps = error ? std::nullopt : std::optional(state.skipped_steps()),
                     .examples_per_second = ratio(done.examples, seconds),
                     .tokens_per_second = ratio(done.tokens, seconds),
                     .token_fill = ratio(done.tokens, static_cast<double>(done.computed_tokens)),
                     .compiles = worker_.compiles(),
                     .utilisation = ratio(done.flops, seconds * peak_flops().value_or(0)),
                     .host_wait_seconds = timing.host_wait,
                     .seconds = timing,
                     .bottleneck = Advisor(worker_.job(), worker_.layout()).bottleneck(timing),
                     .peak_rss_mb = peak_rss_mb(),
                     .checkpoint = unless_empty(loop_->checkpoint()),
                     .valid = model != state.kept.end() ? model->scores : std::nullopt,
                     .test = test_scores_,
                     .warnings = warnings_};
  if (model_step > 0) {
    summary.model = store.best();
    summary.model_step = model_step;
  }
  // The summary is last, since it is what makes a run finished.
  events_.emit(event::End{summary});
  write_json(folder_.summary(), summary);
  events_.begin(Phase::kClosingDevices);
  return summary;
}

// Returns the copy of its checkpoint, if it has one.
std::optional<std::string> copy_run(const EarlierRun& earlier, const LoadedJob& job,
                                    RunFolder& folder, const Events& events) {
  const std::optional<Checkpoint> last = earlier.checkpoint(job, events);
  events.begin(Phase::kCopyingRun);
  folder.open(earlier.record(), earlier.folder(), last ? &*last : nullptr, events);
  if (!last) return std::nullopt;
  return step_folder(Checkpoints(folder.path()).folder(), last->state.step);
}

// A finished run of --resume-from is copied, so that --out holds the result however many commands
// the run took.
RunSummary take_over(RunSummary summary, const LoadedJob& job, RunFolder& folder,
                     const EarlierRun& earlier, const Events& events) {
  const bool has_given_up = summary.stopped_by == StopCause::kPatience;
  events.note(fmt::format("the run in {} is finished{}", earlier.folder().string(),
                          has_given_up ? ", since --patience ran out"
                                       : "; raise --epochs or --max-steps to continue it"));
  summary.model = folder.path() / "model";
  if (earlier.folder() != folder.path()) {
    summary.checkpoint = copy_run(earlier, job, folder, events);
    write_json(folder.summary(), summary);
  }
  return summary;
}

}  // namespace

PreparedRun::PreparedRun(Worker& worker, RunFolder& folder) : worker_(worker), folder_(folder) {
  const Events& events = worker.session().events();
  folder.lock();
  earlier_.emplace(worker.options(), events);
  worker.read(earlier_->precedent(worker.session().hardware()));
  if (earlier_->has_work()) earlier_->check(worker.loaded_job(), events);
}

std::optional<RunSummary> PreparedRun::finished() {
  const std::optional<RunSummary> outcome = earlier_->outcome(worker_.job());
  if (!outcome) return std::nullopt;
  return take_over(*outcome, worker_.loaded_job(), folder_, *earlier_, worker_.session().events());
}

std::optional<RunSummary> PreparedRun::diverged(const fs::path& source) {
  for (const fs::path& folder : {worker_.options().overwrite ? "" : folder_.path(), source}) {
    const auto summary = folder.empty() ? std::nullopt : summary_with(RunStatus::kFailed, folder);
    if (summary && summary->stopped_by == StopCause::kDivergence &&
        would_repeat(folder, worker_.loaded_job(), worker_.session().hardware())) {
      return summary;
    }
  }
  return std::nullopt;
}

void PreparedRun::fetch() {
  if (earlier_->folder().empty() || earlier_->folder() == folder_.path()) return;
  copy_run(*earlier_, worker_.loaded_job(), folder_, worker_.session().events());
}

RunSummary PreparedRun::carry_out(const Stopwatch& watch, const TimeShare& share,
                                  const std::function<void()>& before_writing) {
  return Run(worker_, folder_, *earlier_, watch, share, before_writing)();
}

RunSummary carry_out_run(Worker& worker, RunFolder& folder, const Stopwatch& watch) {
  PreparedRun run(worker, folder);
  const std::optional<RunSummary> summary = run.finished();
  return summary ? *summary : run.carry_out(watch);
}

}  // namespace octavo
