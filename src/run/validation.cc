#include "run/validation.h"

#include "run/teacher_targets.h"
#include "tasks/tuning.h"

namespace octavo {
namespace {

constexpr const char* kCureForLearning =
    "check that the labels go with the texts; if they do, try more --epochs, another "
    "--learning-rate or a larger model";

// The name of the data that shows it, if the model is no better than the prior.
std::optional<std::string> where_it_equals_prior(const Job& job, const RunState& state,
                                                 const KeptModel& tested) {
  const int64_t valid_rows = job.corpus.valid ? job.corpus.valid->data.rows() : 0;
  const int64_t test_rows = tested.scores ? job.corpus.test->data.rows() : 0;
  if (std::max(valid_rows, test_rows) >= kLeastRowsToJudge) {
    const bool by_test = test_rows >= valid_rows;
    const Scores& scores = (by_test ? tested : state.kept[0]).scores.value();
    if (job.corpus.task->beats_prior(by_test ? *job.corpus.test : *job.corpus.valid, scores)) {
      return std::nullopt;
    }
    return by_test ? "test" : "validation";
  }
  const bool is_plain_loss = !job.has_own_loss() && job.settings.label_smoothing == 0 &&
                             job.settings.loss == "auto" && !job.corpus.teacher;
  if (is_plain_loss && state.recent_loss > 0.95 * job.corpus.prior().loss) return "training";
  return std::nullopt;
}

std::optional<std::string> warning_on_lengths(const Job& job) {
  constexpr double kMuch = 0.2;
  const Dataset* worst = &job.corpus.train->data;
  for (const Split* split : {job.corpus.valid.get(), job.corpus.test.get()}) {
    if (split != nullptr && split->data.cut_share > worst->cut_share) worst = &split->data;
  }
  if (worst->cut_share < kMuch) return std::nullopt;
  const int64_t longest = job.model.config.longest();
  const std::string start = fmt::format("{:.0f}% of the ", 100 * worst->cut_share);
  if (worst->form == Form::kQuestion) {
    return fmt::format(
        "{}questions in {} were cut off; check that --text and --text-pair are not swapped, or "
        "shorten them",
        start, worst->name);
  }
  const Truncation& truncation = job.corpus.truncation;
  if (truncation.has_windows()) {
    return fmt::format(
        "{}texts in {} were cut off, even in {}; raise --max-windows{}", start, worst->name,
        counted(truncation.most_windows, "window"),
        worst->form == Form::kPair ? ", or --max-length if both texts of a pair are long" : "");
  }
  return fmt::format(
      "{}texts in {} were cut off at {} tokens, so the model has not read their {}s; pass "
      "--long-texts windows{}",
      start, worst->name, truncation.max_length, to_string(truncation.cut),
      truncation.max_length < longest ? fmt::format(", or raise --max-length, up to {}", longest)
                                      : "");
}

}  // namespace

KeptModel untuned(const Job& job, int64_t step) {
  const TaskSpec& task = job.corpus.task->spec();
  return {.step = step, .thresholds = task.thresholds, .rescaling = task.rescaling};
}

TaskSpec task_with(const Job& job, const KeptModel& model) {
  TaskSpec task = job.corpus.task->spec();
  task.thresholds = model.thresholds;
  task.rescaling = job.model.config.head.is_users() ? model.rescaling : Rescaling();
  if (task.rescaling && std::ssize(task.rescaling.scales) != task.outputs()) {
    throw InputError("the checkpoint's rescaling does not fit the model\ndelete that checkpoint");
  }
  return task;
}

Estimates validate(const Job& job, const Matrix<float>& logits, KeptModel& model) {
  const Settings& settings = job.settings;
  const Tuning how{
      .calibrates = job.calibrates(),
      .sets_thresholds = !(settings.is_version_1() && job.corpus.task->spec().is_binary()),
      .cross_fits = !settings.is_version_1(),
      .metric = settings.best_by};
  auto [task, estimates, scores] = tune(*job.corpus.task, *job.corpus.valid, logits, how);
  model.scores = std::move(scores);
  model.thresholds = task.thresholds;
  model.rescaling = task.rescaling;
  model.has_one_answer = has_one_answer(*make_task(task), *job.corpus.valid, estimates);
  return std::move(estimates);
}

bool has_one_answer(const Task& task, const Split& split, const Estimates& estimates) {
  const int64_t rows = split.data.rows();
  if (rows < kLeastRowsToJudge) return false;
  const Json first = task.prediction(split.data, estimates, 0).front();
  bool should_differ = !split.data.is_labelled();
  for (int64_t row = 1; row < rows; ++row) {
    if (task.prediction(split.data, estimates, row).front() != first) return false;
    should_differ = should_differ || task.mistake(split, estimates, row);
  }
  return should_differ;
}

std::vector<std::string> warnings_on(const Job& job, const RunState& state,
                                     const KeptModel& tested) {
  std::vector<std::string> warnings;
  if (tested.has_one_answer || state.kept[0].has_one_answer) {
    warnings.push_back(fmt::format("the model gives every {} row the same answer; {}",
                                   tested.has_one_answer ? "test" : "validation",
                                   kCureForLearning));
  }
  if (const auto rows = where_it_equals_prior(job, state, tested)) {
    warnings.push_back(fmt::format(
        "on the {} rows the model is no better than the prior, a guess that reads no text; {}",
        *rows, kCureForLearning));
  }
  if (10 * state.skipped_steps() > state.step) {
    warnings.push_back(
        fmt::format("{} of the {} changed nothing, since their gradients overflowed fp16; pass "
                    "--precision fp32",
                    state.skipped_steps(), counted(state.step, "step")));
  }
  if (const auto line = warning_on_teacher(job.corpus)) warnings.push_back(*line);
  if (const auto line = warning_on_lengths(job)) warnings.push_back(*line);
  return warnings;
}

}  // namespace octavo
