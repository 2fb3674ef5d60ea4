#include "job/callers_parts.h"

#include <cmath>

#include "models/module_head.h"

namespace octavo {
namespace {

Json question_on(std::string_view subject, const TaskSpec& task) {
  const LabelsARow labels = task.info->labels_a_row;
  return {{"subject", subject},
          {"targets", labels == LabelsARow::kOne   ? "class"
                      : labels == LabelsARow::kAny ? "labels"
                                                   : "numbers"},
          {"outputs", task.outputs()}};
}

template <class T>
Json rows_of(const Matrix<T>& matrix) {
  Json rows = Json::array();
  for (int64_t row = 0; row < matrix.rows(); ++row) rows.push_back(matrix[row]);
  return rows;
}

bool has_fractions(const Matrix<float>& targets) {
  for (int64_t row = 0; row < targets.rows(); ++row) {
    if (targets[row][0] != std::floor(targets[row][0])) return true;
  }
  return false;
}

}  // namespace

Tensor StepLoss::operator()(const Tensor& logits, const Named<Tensor>& step) const {
  const auto input = [&](const std::string& name, int64_t) {
    return unsqueeze(name == "logits" ? logits : step[name], 0);
  };
  return reshape(graph({.length = logits.dim(0), .input = input}), {});
}

std::shared_ptr<const StepLoss> ask_for_loss(const Settings& settings, const Corpus& corpus,
                                             const ModelConfig& config, const Events& events) {
  const Caller& caller = settings.caller;
  const TaskSpec& task = corpus.task->spec();
  if (!task.info->is_of_whole_texts() && (caller.has_loss || !caller.metric.empty())) {
    throw InputError("loss= and metric= do not apply to the task {}\nleave them out",
                     task.info->name);
  }
  if (!caller.metric.empty() && !corpus.valid) {
    throw InputError("metric= has nothing to score\npass valid, valid_fraction or folds");
  }
  if (!caller.has_loss) return nullptr;
  for (const auto& [is_given, flag] : {std::pair(settings.label_smoothing > 0, "--label-smoothing"),
                                       {!corpus.train->data.weights.empty(), "--weight"},
                                       {settings.balance == "weights", "--balance weights"}}) {
    if (is_given) {
      throw InputError(
          "{} does not apply to a loss of your own\nleave it out, and build it into the loss",
          flag);
    }
  }
  if (corpus.train != corpus.labelled) {
    throw InputError(
        "a loss of your own needs a label in every row, and {} has {} without one\nleave out those "
        "rows, or the loss",
        corpus.train->data.name, counted(corpus.train->unlabelled_rows, "row"));
  }
  Json question = question_on("loss", task);
  question["columns"] = corpus.task->target_columns();
  question["soft"] = has_fractions(corpus.train->targets);
  question["module_outputs"] = config.head.module ? Json(config.head.module->outputs()) : Json();
  const Json answer = caller.ask(question, events);
  return std::make_shared<StepLoss>(
      StepLoss{TracedGraph(answer.at("graph")), answer.at("separable")});
}

Scores with_callers_metric(Scores scores, const Settings& settings, const Task& task,
                           const Split& split, const Estimates& estimates, const Events& events) {
  if (settings.caller.metric.empty()) return scores;
  Json question = question_on("metric", task.spec());
  question["labels"] = rows_of(split.targets);
  question["scores"] = rows_of(estimates.values);
  question["needed"] =
      scores.values.contains(settings.best_by) ? Json() : or_null(settings.best_by);
  events.begin(Phase::kAskingCaller);
  const Json answer = settings.caller.ask(question, events);
  Named<double> values;
  for (const auto& item : answer.items()) {
    values.add(item.key(), item.value().is_number() ? item.value().get<double>() : kUndefined);
  }
  for (const auto& [name, value] : scores.values) {
    if (!values.contains(name)) values.add(name, value);
  }
  scores.values = values;
  return scores;
}

}  // namespace octavo
