#include "job/trained_model.h"

#include "base/strings.h"
#include "job/export_record.h"
#include "job/group_paths.h"
#include "models/stored_weights.h"
#include "tasks/describe.h"
#include "tasks/head.h"
#include "tasks/task.h"

namespace octavo {
namespace {

TaskSpec task_of(const Pretrained& model, const HeadMetadata& trained,
                 const InferenceOptions& options) {
  TaskSpec task = *trained.task;
  if (const TaskInfo* wanted = parse_task(options.task)) task.info = wanted;
  if (!trained.serves(*task.info)) {
    throw InputError(
        "the model {} is for the task {}, not {}\nleave --task out, or choose another model",
        model.files.name(), trained.task->info->name, task.info->name);
  }
  if (task.info != trained.task->info && task.info->labels_a_row == LabelsARow::kNone) {
    task = {task.info};
  }
  if (options.max_answer_length && !task.info->takes("--max-answer-length")) {
    throw InputError("--max-answer-length applies to question answering alone\nleave it out");
  }
  task.max_answer_length = options.max_answer_length.value_or(task.max_answer_length);
  if (options.positive_label.empty()) return task;
  // The stored threshold still gives the same labels.
  const size_t positive = positive_class(task, options.positive_label);
  if (std::exchange(task.positive, positive) != positive) {
    for (double& threshold : task.thresholds) threshold = 1 - threshold;
  }
  return task;
}

}  // namespace

std::vector<ModelSource> sources_of(const std::string& name, const Events& events) try {
  if (const std::optional<Sweep> sweep = read_sweep(name)) {
    if (!sweep->best_trial) {
      throw InputError("no trial in {} is done\nrun its command again, or give one trial's model",
                       name);
    }
    const fs::path best = trial_folder(name, *sweep->best_trial - 1);
    events.note(fmt::format("the best trial{} is {}",
                            sweep->whole.status == RunStatus::kDone ? "" : " so far",
                            best.string()));
    return sources_of(fold_folders(best).empty() ? best / "model" : best, events);
  }
  if (fold_folders(name).empty() || fs::exists(fs::path(name) / kConfigFile)) return {{name}};
  const Json written = read_json_or_null(fs::path(name) / "summary.json");
  const auto summary = written.is_null() ? CrossValidation() : written.get<CrossValidation>();
  std::vector<ModelSource> sources;
  for (int fold = 0; fold < std::ssize(summary.folds); ++fold) {
    if (summary.is_done(fold)) {
      sources.push_back({fold_folder(name, fold) / "model", summary.thresholds, fold});
    }
  }
  if (sources.empty()) {
    throw InputError(
        "the folds in {} have not ended\nrun their command again, or give one fold's model", name);
  }
  if (sources.size() < summary.folds.size()) {
    events.note(fmt::format("only {} of the {} folds in {} are done", sources.size(),
                            summary.folds.size(), name));
  }
  return sources;
} catch (const Json::exception&) {
  throw InputError("the summary.json of {} is damaged\nrun its command again, which writes another",
                   name);
}

TrainedModel::TrainedModel(const ModelSource& source, const InferenceOptions& options,
                           const Events& events)
    : base(source.name, {}, events),
      trained(HeadMetadata::read_to_use(
          base, parse_task(options.task),
          StoredWeights(base.files.weights(), base.config).stored_outputs())) {
  const std::string& name = source.name;
  if (source.thresholds.size() == make_task(*trained.task)->threshold_count() &&
      !source.thresholds.empty()) {
    trained.task->thresholds = source.thresholds;
  }
  // transformers reads as much as the tokenizer allows.
  if (const auto longest = base.tokenizer.parts().longest;
      longest && !trained.max_length && trained.task->info->form != Form::kQuestion) {
    trained.max_length = std::min(*longest, base.config.longest());
  }
  task = task_of(base, trained, options);
  const Custom& custom = options.custom;
  if (!trained.custom_head.empty() && (trained.custom_head != custom.name || !custom.head)) {
    throw InputError("the model {} has the custom head {}\nuse the program that trained it", name,
                     quote(trained.custom_head));
  }
  config = with_head(base.config, task, trained.pooling,
                     trained.custom_head.empty() ? HeadMaker() : custom.head, trained.normalises);
  const StoredWeights stored(base.files.weights(), config);
  if (!stored.has_head()) {
    throw InputError(
        "the model {} has no head for any of Octavo's tasks\n"
        "fine-tune it with `octavo train`, and give that run's model folder",
        name);
  }
  weights = stored;
  if (const auto change = change_since_export(base)) events.note(*change);
}

Form TrainedModel::form() const {
  if (task.info->form != Form::kTextOrPair || !trained.is_ours) return task.info->form;
  return trained.columns.text_pair.empty() ? Form::kText : Form::kPair;
}

ColumnNames TrainedModel::columns() const {
  ColumnNames names = trained.columns;
  if (!trained.is_ours && (task.info->labels_a_row == LabelsARow::kAny || task.info->has_numbers)) {
    names.label = task.labels;
  }
  return names;
}

}  // namespace octavo
