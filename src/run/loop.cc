#include "run/loop.h"

#include "base/folder.h"
#include "step/trainer.h"

namespace octavo {

void Loop::train() {
  if (state_.fit) follow_fit();
  if (best_models_.has_unranked_model(state_) && !agenda_.is_evaluation_due(state_.step)) {
    rank_model_of_time_limit();
  }
  for (;;) {
    events_.throw_if_stop_requested();
    if (agenda_.is_evaluation_due(state_.step)) evaluate();
    if (is_over()) return;
    if (agenda_.is_rehearsal_due()) rehearse_saving();
    if (const int64_t rows = agenda_.rows_to_time(); rows > 0) {
      const Timed timed(timing_.evaluating);
      agenda_.count_sample(rows, worker_.time_prediction(rows));
    }
    if (agenda_.move_end(state_.step)) {
      state_.fit = job_.schedule.fitted(state_.step, agenda_.end(), state_.fit);
      follow_fit();
    }
    if (!agenda_.has_time_for(state_.step + 1)) return events_.note(agenda_.why_out_of_time());
    if (saved_.step < state_.step && agenda_.is_save_due(state_.step)) {
      save();
    } else {
      train_until_pause();
    }
  }
}

void Loop::follow_fit() {
  worker_.fit_schedule(*state_.fit);
  events_.emit(event::Fitted{state_.step, state_.fit->end});
}

// A run of version 1 must end as it would have then, so there the model is only kept safe.
void Loop::rank_model_of_time_limit() {
  if (job_.settings.is_version_1()) return best_models_.set_aside(state_.step);
  const int64_t stale = state_.stale;
  evaluate();
  state_.stale = std::min(state_.stale, stale);  // It is an extra one, and costs no patience.
  save();                                        // Or a kill could lose its place in the ranking.
}

bool Loop::is_over() const {
  const auto& patience = job_.settings.patience;
  return state_.evaluated == agenda_.end() || (patience && state_.stale >= *patience);
}

// The host packs and uploads ahead, and reads a loss only once later steps are queued behind it.
void Loop::train_until_pause() {
  timing_.compiling = worker_.compile_seconds();
  events_.emit(event::TimeSpent{timing_});
  events_.begin(Phase::kTraining);
  const Timed timed(timing_.training);
  const int64_t first = state_.step;
  const Stopwatch watch;
  Stopwatch lap;
  RunningSteps running([&](const Step& step) { finish(step, lap); });
  int64_t last = first;
  do {
    const double steps_a_second = static_cast<double>(state_.step - first) / watch.seconds();
    last = agenda_.stretch_end(last, worker_.steps_at_a_time(steps_a_second));
    worker_.train(last, [&](Step step) {
      if (step.facts.number == first + 1) step.host_wait_seconds = 0;  // Other work came between.
      running.add(std::move(step));
    });
  } while (!agenda_.pauses_after(last));
  running.finish_all();
}

// `lap` has run since the step before it ended.
void Loop::finish(const Step& step, Stopwatch& lap) {
  const auto [loss, grad_norm, has_overflowed] = worker_.trainer().finish(step);
  state_.step = step.facts.number;
  state_.examples += step.count;
  state_.count_loss(loss);
  throughput_.add(step);
  timing_.training -= step.host_wait_seconds;  // train_until_pause adds all of its time there.
  timing_.host_wait += step.host_wait_seconds;
  events_.emit(event::Step{.step = state_.step,
                           .loss = loss,
                           .learning_rate = step.facts.learning_rate,
                           .grad_norm = has_overflowed ? std::nullopt : std::optional(grad_norm),
                           .examples = step.count,
                           .tokens = step.tokens,
                           .flops = step.flops,
                           .host_wait_seconds = step.host_wait_seconds});
  // The pace is to tell of the steps that are left, and adversarial ones take twice the time.
  const double factor = job_.settings.is_adversarial() && !step.is_adversarial ? 2 : 1;
  agenda_.count_step(state_.step, factor * std::exchange(lap, {}).seconds(), factor * step.flops);
}

void Loop::evaluate() {
  if (state_.evaluated >= state_.step) return;
  const Timing before = timing_;
  best_models_.consider(state_);
  agenda_.count_evaluation(timing_.evaluating - before.evaluating);
  agenda_.count_export(timing_.saving - before.saving);
}

void Loop::save() {
  if (state_.step == saved_.step && state_.evaluated == saved_.evaluated) return;
  const Timed timed(timing_.saving);
  const Stopwatch watch;
  events_.begin(Phase::kSavingCheckpoint);
  state_.unused_rows_scale = worker_.trainer().unused_rows_scale();
  state_.counters = worker_.trainer().counters();
  checkpoint_ = Checkpoints(job_.settings.out).write(record_, state_, worker_.trainer().snapshot());
  saved_ = state_;
  best_models_.sweep(state_);
  agenda_.count_checkpoint(watch.seconds());
  events_.emit(
      event::Checkpoint{state_.step, checkpoint_, bytes_under(checkpoint_), watch.seconds()});
}

void Loop::rehearse_saving() {
  save();
  const Stopwatch watch;
  best_models_.rehearse_export();
  agenda_.count_export(watch.seconds());
}

}  // namespace octavo
