#include "train/trial_runs.h"

#include <cmath>

#include "job/group_paths.h"
#include "run/model_store.h"
#include "run/out_of_fold.h"

namespace octavo {
namespace {

Estimates stored_estimates(const fs::path& run, std::string_view split, int64_t rows) {
  const fs::path path = ModelStore(run).predictions(split, kEstimates);
  if (std::optional<Estimates> estimates = read_estimates(path, rows)) return *std::move(estimates);
  throw InputError("{} is missing or damaged\nput it back, or remove {} to train that fold again",
                   path.string(), run.string());
}

// The sample's standard deviation, of each metric that every fold has.
Json spread_of(const std::vector<std::optional<RunSummary>>& folds) {
  Json spread = Json::object();
  const auto count = static_cast<double>(folds.size());
  for (const std::string& name : folds[0]->valid->values.names()) {
    double mean = 0, squares = 0;
    for (const auto& fold : folds) mean += (*fold->valid)[name] / count;
    for (const auto& fold : folds) squares += std::pow((*fold->valid)[name] - mean, 2);
    if (!std::isnan(squares)) spread[name] = std::sqrt(squares / (count - 1));
  }
  return spread;
}

}  // namespace

TrialRuns::TrialRuns(const Trial& trial, const Job& job, GroupFolder& whole, const Events& events)
    : trial_(trial),
      job_(job),
      events_(events),
      summaries_(job.corpus.folds ? job.corpus.folds->count : 1) {
  if (!job.corpus.folds) return;
  folds_ =
      trial.name.empty() ? &whole : &own_folder_.emplace(kFoldsGroup, trial.options.out, Paths());
}

fs::path TrialRuns::name(int run) const {
  return folds_ != nullptr ? fold_folder(trial_.name, run) : fs::path(trial_.name);
}

Job TrialRuns::job_of(int run, const Settings& settings, const Events& events) const {
  const Corpus& corpus = job_.corpus;
  return make_job(settings, job_.model.base, corpus.folds ? corpus.for_fold(run, events) : corpus,
                  events);
}

void TrialRuns::record(int run, const RunSummary& summary, const Corpus& corpus) {
  summaries_[run] = summary;
  if (folds_ != nullptr) trained_corpus_ = corpus;
}

bool TrialRuns::is_complete() const {
  return std::ranges::all_of(
      summaries_, [](const auto& own) { return own && own->status == RunStatus::kDone; });
}

const RunSummary* TrialRuns::divergence() const {
  for (const std::optional<RunSummary>& own : summaries_) {
    if (own && own->stopped_by == StopCause::kDivergence) return &*own;
  }
  return nullptr;
}

void TrialRuns::open() {
  if (own_folder_) own_folder_->open();
}

void TrialRuns::withdraw_results(bool sets_aside) {
  if (folds_ == nullptr || std::exchange(has_changed_, true)) return;
  folds_->withdraw_results();
  if (sets_aside) folds_->set_aside_from(count(), events_);
}

CrossValidation TrialRuns::summary_so_far(const RunSummary& start) const {
  CrossValidation all{.whole = start};
  all.whole.compiles = compiles_;
  for (const std::optional<RunSummary>& fold : summaries_) {
    all.folds.push_back(or_null(fold));
    if (!fold) continue;
    all.whole.steps += fold->steps;
    for (const std::string& line : fold->warnings) {
      all.whole.warnings.push_back(fmt::format("fold {}: {}", all.folds.size(), line));
    }
    if (fold->status == RunStatus::kDone) all.whole.model = folds_->path();
  }
  if (const RunSummary* fold = divergence()) {
    all.whole.status = fold->status;
    all.whole.stopped_by = fold->stopped_by;
    all.whole.error = fold->error;
  }
  return all;
}

void TrialRuns::write_progress(const RunSummary& start) const {
  if (has_changed_ && !joined_) write_json(folds_->summary(), summary_so_far(start));
}

void TrialRuns::conclude(const RunSummary& start) {
  if (folds_ == nullptr || joined_) return;
  CrossValidation all = summary_so_far(start);
  if (is_complete()) {
    join_predictions(all);
    joined_ = all.whole;
  }
  events_.emit(event::FoldsEnd{trial_.name, all});
  // A stop before any change leaves an earlier command's summary as it is.
  if (!start.stopped_by || has_changed_ || !fs::exists(folds_->summary())) {
    write_json(folds_->summary(), all);
  }
}

RunSummary TrialRuns::outcome(const RunSummary& start) const {
  if (folds_ == nullptr) return summaries_[0].value_or(start);
  return joined_ ? *joined_ : summary_so_far(start).whole;
}

void TrialRuns::join_predictions(CrossValidation& all) const {
  events_.begin(Phase::kWritingPredictions);
  const Corpus& corpus = *trained_corpus_;
  OutOfFold joined{
      corpus.task->spec(), job_.settings.best_by, corpus.folds->of_row, {corpus.labelled}};
  if (corpus.test) joined.test = {corpus.test};
  for (int fold = 0; fold < count(); ++fold) {
    const fs::path folder = fold_folder(folds_->path(), fold);
    const LargeVector<int64_t> rows = joined.rows_where(fold, true);
    place_rows(stored_estimates(folder, "valid", std::ssize(rows)), rows,
               corpus.labelled->data.rows(), joined.train.estimates);
    if (!corpus.test) continue;
    add_to_mean(joined.test->estimates, fold,
                stored_estimates(folder, "test", corpus.test->data.rows()));
  }
  const OutOfFold::Outcome outcome = joined.write(folds_->path());
  all.oof = all.whole.valid = with_callers_metric(
      outcome.oof, job_.settings, *corpus.task, *corpus.labelled, joined.train.estimates, events_);
  all.whole.test = outcome.test;
  all.thresholds = outcome.thresholds;
  all.spread = spread_of(summaries_);
}

Sweep rank_trials(const std::deque<TrialRuns>& trials, const RunSummary& start,
                  const fs::path& folder) {
  Sweep sweep{.whole = start};
  sweep.whole.compiles = 0;
  std::vector<int> ranked;
  for (const TrialRuns& trial : trials) {
    const RunSummary own = trial.outcome({.status = RunStatus::kStopped});
    TrialResult& result = sweep.trials.emplace_back(
        TrialResult{static_cast<int>(sweep.trials.size()) + 1, trial.trial().swept, own.status,
                    own.stopped_by, own.error, own.steps});
    sweep.whole.steps += own.steps;
    *sweep.whole.compiles += trial.compiles();
    if (own.status != RunStatus::kDone) continue;
    result.valid = own.valid;
    result.test = own.test;
    ranked.push_back(result.trial - 1);
  }

  const std::optional<Scores> any = ranked.empty() ? std::nullopt : sweep.trials[ranked[0]].valid;
  const MetricInfo metric = trials[0].job().best_by(any);
  sweep.ranked_by = metric.name;
  // The loss breaks ties, and decides where the metric is undefined.
  std::ranges::stable_sort(ranked, {}, [&](int index) {
    const Scores scores = sweep.trials[index].valid.value_or(Scores());
    const auto or_worst = [](double cost) { return std::isnan(cost) ? INFINITY : cost; };
    return std::pair(or_worst(metric.is_lower_better ? scores[metric.name] : -scores[metric.name]),
                     or_worst(scores["loss"]));
  });
  for (int rank = 0; const int index : ranked) sweep.trials[index].rank = ++rank;
  if (!ranked.empty()) {
    const RunSummary best = trials[ranked[0]].outcome(start);
    sweep.best_trial = ranked[0] + 1;
    sweep.whole.model = folder;
    sweep.whole.valid = best.valid;
    sweep.whole.test = best.test;
    sweep.whole.warnings = best.warnings;
  } else if (std::ranges::all_of(trials, &TrialRuns::divergence)) {
    sweep.whole.status = RunStatus::kFailed;
    sweep.whole.stopped_by = StopCause::kDivergence;
    sweep.whole.error =
        "every trial has diverged; in the first, " + sweep.trials[0].error.value_or("");
  }
  return sweep;
}

}  // namespace octavo
