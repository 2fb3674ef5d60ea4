#include "report/history.h"

#include "report/words.h"

namespace octavo {

History History::read(const fs::path& folder) {
  const fs::path log = folder / "events.jsonl";
  History history;
  try {
    if (fs::exists(log)) read_log(log, as_types(std::ref(history)));
  } catch (const Json::exception&) {
    throw InputError("{} is damaged\nput back the file that the run wrote", log.string());
  }
  if (history.start.settings.is_null()) {
    throw InputError("{} holds no run that has started\ngive the --out folder of `octavo train`",
                     folder.string());
  }
  history.name = fs::weakly_canonical(fs::absolute(folder) / ".").filename();
  return history;
}

void History::operator()(const Event& event) {
  time = event.time;
  if (const auto* done = event.as<event::Step>()) add(*done);
  if (const auto* evaluation = event.as<event::Evaluation>()) add(*evaluation);
  if (const auto* worst = event.as<event::Mistakes>()) mistakes = *worst;
  if (const auto* judged = event.as<event::Appraisal>()) appraisal_ = *judged;
  if (const auto* opened = event.as<event::Devices>()) devices = *opened;
  if (const auto* note = event.as<event::Note>()) notes.push_back(note->text);
  if (const auto* given = event.as<event::Command>()) {
    command = *given;
    notes.clear();
  }
  if (const auto* started = event.as<event::Start>()) {
    earlier_seconds_ = seconds();
    told_seconds_ = {};
    told_at_ = last_step_at_ = time;
    start = *started;
    end.reset();
    fitted_steps.reset();
  }
  if (const auto* fitted = event.as<event::Fitted>()) fitted_steps = fitted->steps;
  if (const auto* spent = event.as<event::TimeSpent>()) {
    told_seconds_ = spent->seconds;
    told_at_ = time;
  }
  if (const auto* ended = event.as<event::End>()) {
    end = ended->summary;
    told_seconds_ = end->seconds.value_or(told_seconds_);
    told_at_ = time;
  }
}

void History::add(const event::Step& done) {
  step = done.step;
  examples += static_cast<double>(done.examples);
  last_step_at_ = time;
  loss.add(step, done.loss);
  learning_rate.add(step, done.learning_rate);
  if (done.grad_norm) grad_norm.add(step, *done.grad_norm);
}

void History::add(const event::Evaluation& evaluation) {
  if (evaluation.best) best = evaluation;
  for (const auto& [metric, value] : evaluation.valid.defined()) {
    if (!valid.contains(metric)) valid.add(metric, {});
    valid[metric].add(evaluation.step, value);
  }
}

const TaskInfo* History::task() const {
  return find_task(value_in_words(start.settings.at("task")));
}

Timing History::seconds() const {
  Timing total = earlier_seconds_;
  total += told_seconds_;
  total.training += std::max(0.0, last_step_at_ - told_at_);
  return total;
}

}  // namespace octavo
