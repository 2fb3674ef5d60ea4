// What is said of folds, sweeps and blends.
#include <cmath>

#include "report/words.h"

namespace octavo {
namespace {

std::string next_command(const RunSummary& whole) {
  return fmt::format("the same command, without --overwrite{},",
                     whole.status == RunStatus::kDone ? " or --only-folds" : "");
}

Names in_columns(const std::vector<Names>& table) {
  std::vector<size_t> widths(table[0].size());
  for (const Names& row : table) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  Names lines;
  for (const Names& row : table) {
    std::string& line = lines.emplace_back();
    for (size_t i = 0; i < row.size(); ++i) {
      line += fmt::format("  {:<{}}", row[i], i + 1 < row.size() ? widths[i] : 0);
    }
  }
  return lines;
}

std::string score_cell(const Scores& scores, std::string_view metric) {
  return std::isnan(scores[metric]) ? "-" : fmt::format("{:.4f}", scores[metric]);
}

}  // namespace

std::string runs_in_words(int64_t runs, const SideBySide& sharing) {
  return fmt::format("{}, {} at a time on {}{}, since {}", counted(runs, "run"),
                     std::min<int64_t>(runs, sharing.parallel_runs),
                     counted(sharing.devices_per_run, "device"),
                     sharing.parallel_runs > 1 ? " each" : "", sharing.parallel_reason);
}

Names folds_in_words(const CrossValidation& summary) {
  Names left;
  for (size_t fold = 0; fold < summary.folds.size(); ++fold) {
    if (!summary.is_done(fold)) left.push_back(std::to_string(fold + 1));
  }
  if (!left.empty()) {
    return {fmt::format("folds that are not done yet: {}; {} goes on with them",
                        fmt::join(left, ", "), next_command(summary.whole))};
  }
  std::string spread = "deviation over the folds:";
  for (const auto& metric : summary.spread.items()) {
    spread += fmt::format("  {} {:.4f}", metric.key(), metric.value().get<double>());
  }
  return concat({titled_scores("out of fold", summary.oof),
                 {spread},
                 titled_scores("test, by the folds' mean", summary.whole.test),
                 {fmt::format("done: {} holds {} folds, and is a --model for predict",
                              summary.whole.model.value(), summary.folds.size())}});
}

std::vector<Names> ranking_table(const Sweep& sweep) {
  Names metrics{sweep.ranked_by};
  if (sweep.ranked_by != "loss") metrics.emplace_back("loss");
  std::vector<Names> table{{"rank", "trial"}};
  for (const auto& setting : sweep.trials.at(0).settings.items()) table[0].push_back(setting.key());
  table[0] = concat({table[0], {"steps"}, metrics});

  std::vector<TrialResult> trials = sweep.trials;
  std::ranges::stable_sort(trials, {},
                           [](const TrialResult& own) { return own.rank.value_or(INT_MAX); });
  for (const TrialResult& trial : trials) {
    Names& row = table.emplace_back(Names{trial.rank ? std::to_string(*trial.rank) : "-",
                                          fmt::format("trial-{}", trial.trial)});
    for (const Json& value : trial.settings) row.push_back(value_in_words(value));
    row.push_back(with_commas(trial.steps));
    if (!trial.valid) {
      row.emplace_back(trial.stopped_by == StopCause::kDivergence ? "diverged" : "not done");
      continue;
    }
    for (const std::string& metric : metrics) row.push_back(score_cell(*trial.valid, metric));
  }
  return table;
}

Names sweep_in_words(const Sweep& sweep) {
  Names lines = in_columns(ranking_table(sweep));
  if (std::ranges::count(sweep.trials, RunStatus::kStopped, &TrialResult::status) > 0) {
    lines.push_back(
        fmt::format("{} goes on with the trials that are not done", next_command(sweep.whole)));
  } else if (sweep.best_trial) {
    lines = concat({lines, titled_scores("test, by the best trial", sweep.whole.test)});
    lines.push_back(fmt::format("done: the best is trial-{}, which `predict --model {}` uses",
                                *sweep.best_trial, sweep.whole.model.value()));
  }
  return lines;
}

Names blend_in_words(const event::Blended& blended) {
  const Blend& blend = blended.summary;
  std::vector<Names> table{{"weight", "run", "out of fold"}};
  for (size_t i = 0; i < blend.members.size(); ++i) {
    table.push_back({fmt::format("{:.3f}", blend.weights[i]), blend.members[i].run,
                     scores_in_words(blend.members[i].oof)});
  }
  table.push_back({"", "the blend", scores_in_words(blend.oof)});
  return concat(
      {in_columns(table),
       titled_scores("test", blend.test),
       {"done: the predictions are in " + (fs::path(blended.folder) / "predictions").string()}});
}

}  // namespace octavo
