#include "run/best_models.h"

#include "base/folder.h"
#include "job/export_record.h"
#include "models/stored_weights.h"
#include "run/checkpoint.h"
#include "run/export.h"
#include "run/users_files.h"
#include "run/validation.h"
#include "tasks/appraisal.h"
#include "tasks/predictions.h"

namespace octavo {

BestModels::BestModels(Worker& worker, Timing& timing)
    : worker_(worker),
      events_(worker.session().events()),
      job_(worker.loaded_job()),
      timing_(timing),
      store_(job_.settings.out) {
  if (!job_.corpus.valid) return;
  events_.begin(Phase::kReadingTexts, job_.corpus.valid->data.name);
  mistakes_.emplace(*job_.corpus.valid);
}

void BestModels::forget_missing(RunState& state) const {
  std::erase_if(state.kept, [&](const KeptModel& model) {
    if (store_.has_whole(model.step)) return false;
    events_.note(
        fmt::format("the model of step {} is missing or damaged, and is left out", model.step));
    return true;
  });
  if (state.kept.empty()) state.evaluated = state.stale = 0;
}

bool BestModels::has_unranked_model(const RunState& state) const {
  return job_.corpus.valid && state.evaluated < state.step && store_.has_whole(state.step);
}

void BestModels::set_aside(int64_t step) const {
  if (store_.best_step() == step) UsersFiles(store_.best(), events_).save_all();
}

void BestModels::rehearse_export() {
  save(untuned(job_, 0));
  remove_whole(store_.new_model(0));
  remove_whole(store_.new_adapter(0));
}

void BestModels::save(const KeptModel& model) {
  const Timed timed(timing_.saving);
  events_.begin(Phase::kExporting);
  export_model(store_.new_model(model.step), job_, model, worker_.trainer().weights(),
               store_.new_adapter(model.step));
}

void BestModels::consider(RunState& state) {
  KeptModel model = untuned(job_, state.step);
  Estimates estimates;
  if (job_.corpus.valid) {
    worker_.wait_for_program(Worker::Data::kValid);
    const Timed timed(timing_.evaluating);
    events_.begin(Phase::kEvaluating);
    estimates = validate(job_, worker_.validate(), model);
    model.scores = with_callers_metric(*std::move(model.scores), job_.settings, *job_.corpus.task,
                                       *job_.corpus.valid, estimates, events_);
  }

  RunState next = state;
  const Ranking ranking{
      job_.best_by(model.scores),
      /*heeds_noise=*/job_.settings.best_by.empty() && job_.settings.caller.metric.empty()};
  const std::optional<size_t> place = next.admit(model, ranking, job_.settings.keep);
  if (job_.corpus.valid) {
    const auto steps_per_epoch = static_cast<double>(job_.order().steps_per_epoch());
    events_.emit(event::Evaluation{.step = model.step,
                                   .epoch = static_cast<double>(model.step) / steps_per_epoch,
                                   .best = place == 0,
                                   .valid = *model.scores});
  }
  if (place) {
    save(model);
    const Timed timed(timing_.saving);
    if (job_.corpus.valid && place == 0) {
      events_.begin(Phase::kWritingPredictions);
      const std::unique_ptr<Task> task = make_task(task_with(job_, model));
      PredictionFile(store_.new_predictions(model.step))
          .write(*task, job_.corpus.valid->data, estimates);
      if (job_.corpus.folds) {
        write_estimates(store_.new_predictions(model.step, kEstimates), estimates);
      }
      events_.emit(event::Mistakes{model.step, (*mistakes_)(*task, estimates)});
      emit_appraisal(*task, estimates, model, ranking.metric.name);
    }
    store_.arrange(next.kept_steps(), events_);
    sweep(next);
    events_.emit(event::Saved{model.step});
  }
  state = next;
}

// It only serves the report, so its failure is no reason to end a run.
void BestModels::emit_appraisal(const Task& task, const Estimates& estimates,
                                const KeptModel& model, std::string_view ranked_by) const {
  event::Appraisal appraisal;
  try {
    appraisal = appraise(task, *job_.corpus.valid, estimates, *model.scores);
  } catch (const std::exception& error) {
    return events_.note(fmt::format("the report has no plots of this model: {}", error.what()));
  }
  appraisal.step = model.step;
  appraisal.ranked_by = ranked_by;
  events_.emit(appraisal);
}

void BestModels::sweep(const RunState& state) const {
  std::set<int64_t> needed = Checkpoints(job_.settings.out).kept_steps();
  for (const KeptModel& model : state.kept) needed.insert(model.step);
  store_.sweep(needed);
}

KeptModel BestModels::test(const RunState& state) {
  store_.arrange(state.kept_steps(), events_);
  if (!job_.corpus.test) return {};
  worker_.wait_for_program(Worker::Data::kTest);
  const Timed timed(timing_.evaluating);
  const Split& test = *job_.corpus.test;
  const std::unique_ptr<Task> task = make_task(task_with(job_, state.kept[0]));
  const StoredWeights weights({.tensors = {store_.best() / kWeightsFile}},
                              without_adapters(job_.model.config));
  const Estimates estimates = task->decode(test, worker_.test(weights));
  fs::create_directories(store_.predictions("test").parent_path());
  PredictionFile(store_.predictions("test")).write(*task, test.data, estimates);
  if (job_.corpus.folds) write_estimates(store_.predictions("test", kEstimates), estimates);
  return {.step = state.kept[0].step,
          .scores =
              test.data.is_labelled() ? std::optional(score(*task, test, estimates)) : std::nullopt,
          .has_one_answer = has_one_answer(*task, test, estimates)};
}

}  // namespace octavo
