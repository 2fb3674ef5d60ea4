#include "report/narrator.h"

#include <algorithm>

#include "base/strings.h"
#include "report/words.h"

namespace octavo {
namespace {

std::string export_in_words(const RunSummary& summary) {
  return fmt::format("the model of step {} is in {}", summary.model_step.value(),
                     summary.model.value());
}

// Nothing, if a resumed run had no step left to take.
std::string speed_in_words(const RunSummary& summary) {
  if (!summary.examples_per_second) return "";
  return fmt::format(
      "{:.1f} examples/s, {:.0f} tokens/s{}; ", *summary.examples_per_second,
      summary.tokens_per_second.value(),
      summary.utilisation ? fmt::format(", {:.0f}% of peak", 100 * *summary.utilisation) : "");
}

double fraction_of(int64_t done, int64_t total) {
  return static_cast<double>(done) / static_cast<double>(std::max<int64_t>(1, total));
}

}  // namespace

void Narrator::operator()(const Event& event) {
  seconds_since_last_ = event.time - std::exchange(last_time_, event.time);
  run_ = event.run;
  if (runs_) (*runs_)(event);
  std::visit([this](const auto& body) { this->tell(body); }, event.body);
  was_waiting_ = event.is<event::Waiting>();
}

std::string Narrator::of_this_run(const std::string& line) const {
  return run_.empty() ? line : fmt::format("{}: {}", run_, line);
}

void Narrator::say(const std::string& line) { console_.line(of_this_run(line)); }

void Narrator::say(const Names& lines) {
  for (const std::string& line : lines) say(line);
}

void Narrator::say_once(const std::string& line) {
  if (!run_.empty() && !said_.insert(line).second) return;
  runs_ ? say(line) : console_.line(line);  // The data is read for all.
}

void Narrator::tell(const event::Devices& devices) {
  if (run_.empty()) say("using " + devices_in_words(devices));
}

void Narrator::tell(const event::Following& following) {
  say(fmt::format("{} follows {}, which writes the run and reports on it", following.host,
                  following.leader));
}

void Narrator::tell(const event::Note& note) { say_once("note: " + note.text); }

void Narrator::tell(const event::Download& download) {
  const auto& [file, done, total] = download;
  console_.progress({"downloading " + file,
                     fraction_of(done, total),
                     {fmt::format("{:.1f}/{:.1f} MB", static_cast<double>(done) / 1e6,
                                  static_cast<double>(total) / 1e6)}});
}

void Narrator::tell(const event::Reading& reading) {
  console_.progress({"reading " + reading.file,
                     fraction_of(reading.done, reading.total),
                     {counted(reading.rows, "row")}});
}

void Narrator::tell(const event::Data& data) {
  std::string line =
      fmt::format("{}: {}", data.file, counted(data.rows, data.questions ? "question" : "row"));
  if (data.windows) line += " in " + counted(*data.windows, "window");
  line += ", text from " + quote(data.text);
  if (data.text_pair) line += " and " + quote(*data.text_pair);
  if (data.label) line += ", labels from " + quote(*data.label);
  if (const int64_t cut = data.truncated; cut > 0) {
    line += data.windows
                ? fmt::format(", {} cut short", counted(cut, data.questions ? "question" : "row"))
                : fmt::format(", {} cut to {} tokens", with_commas(cut), data.max_length);
  }
  say_once(data.cached ? line + " (from the cache)" : line);
}

void Narrator::tell(const event::Task& task) {
  say_once(fmt::format("the task is {}: {}", task.task, task.reason));
}

void Narrator::tell(const event::Model& model) {
  const Names& fresh = model.new_weights;
  say_once(fmt::format(
      "{}: {}, {} of width {}; {}", model.name, model.family, counted(model.layers, "layer"),
      model.width,
      fresh.empty() ? "its head is kept" : fmt::format("new: {}", fmt::join(fresh, ", "))));
  if (model.classes.empty()) return;
  say_once(fmt::format("{} classes: {}{}", model.classes.size(), quote_some(model.classes),
                       model.positive ? "; the positive one is " + quote(*model.positive) : ""));
}

void Narrator::tell(const event::Waiting& waiting) {
  if (runs_ && runs_->is_training()) return;
  console_.progress({.title = fmt::format("compiling the {} program", waiting.program),
                     .details = {format_duration(waiting.seconds)}},
                    /*now=*/!was_waiting_);
}

void Narrator::tell(const event::Compiled& compiled) {
  if (runs_ && compiled.cached) return;
  say(compiled.cached
          ? fmt::format("found the {} program in the cache", compiled.program)
          : fmt::format("compiled the {} program in {:.1f}s", compiled.program, compiled.seconds));
}

void Narrator::tell(const event::Start& start) {
  const Json& settings = start.settings;
  steps_ = start.steps();
  say_once(fmt::format(
      "{} of {} (epochs: {:.3g}), learning rate {:g}, {} schedule", counted(steps_, "step"),
      counted(settings.at("batch_size"), "example"), fraction_of(steps_, start.steps_per_epoch),
      settings.at("learning_rate").get<double>(), settings.at("schedule").get<std::string>()));
  const LayoutFacts& layout = start.layout;
  say_once(fmt::format("packed into {}; training {} of {} embedding rows", packing_in_words(layout),
                       with_commas(layout.embedding_rows), with_commas(layout.vocabulary)));
  say_once(fmt::format("the layers are {}; a step takes {} on a device", layers_in_words(layout),
                       in_bytes(start.device_memory_bytes)));
  peak_flops_ = start.peak_flops;
}

void Narrator::tell(const event::Resuming& resuming) {
  resumed_step_ = resuming.step;
  say(fmt::format("resuming after step {}, from {}", resuming.step, resuming.path));
}

void Narrator::tell(const event::Step& step) {
  if (runs_) return console_.progress(runs_->progress());
  const auto done = static_cast<double>(step.step - resumed_step_);
  training_seconds_ += seconds_since_last_;
  examples_ += static_cast<double>(step.examples);
  tokens_ += static_cast<double>(step.tokens);
  flops_ += step.flops;
  host_wait_seconds_ += step.host_wait_seconds;
  loss_ += (step.loss - loss_) / std::min(done, 20.0);
  const double seconds_left = training_seconds_ / done * static_cast<double>(steps_ - step.step);
  Names details{fmt::format("loss {:.4f}", loss_), format_duration(seconds_left) + " left",
                fmt::format("{:.1f} examples/s", examples_ / training_seconds_),
                fmt::format("{:.0f} tokens/s", tokens_ / training_seconds_)};
  if (peak_flops_) {
    details.push_back(
        fmt::format("{:.0f}% of peak", 100 * flops_ / training_seconds_ / *peak_flops_));
  }
  details.push_back(fmt::format("host wait {:.1f}s", host_wait_seconds_));
  console_.progress(
      {fmt::format("step {}/{}", step.step, steps_), fraction_of(step.step, steps_), details},
      /*now=*/step.step == resumed_step_ + 1 || step.step == steps_);
}

void Narrator::tell(const event::Predicting& predicting) {
  if (runs_) return console_.progress(runs_->progress());
  const auto& [done, total] = predicting;
  console_.progress({"predicting", fraction_of(done, total), {fmt::format("{}/{}", done, total)}});
  if (done == total) console_.clear();
}

void Narrator::tell(const event::Evaluation& evaluation) {
  say(fmt::format("epoch {:.4g}: {}{}", evaluation.epoch, scores_in_words(evaluation.valid),
                  evaluation.best ? "  (best)" : ""));
}

void Narrator::tell(const event::Checkpoint& checkpoint) {
  say(fmt::format("saved the checkpoint of step {} ({}) in {:.1f}s", checkpoint.step,
                  in_bytes(checkpoint.bytes), checkpoint.seconds));
}

void Narrator::tell(const event::Scored& scored) { say(titled_scores("scores", scored.scores)); }

void Narrator::tell(const event::End& end) {
  runs_ ? show_outcome_in_brief(end.summary) : show_outcome(end.summary);
  // Even where all else is silenced.
  for (const std::string& line : end.summary.warnings) {
    Console::interject(of_this_run("warning: " + line));
  }
}

// The end moves often, and mostly by little.
void Narrator::tell(const event::Fitted& fitted) {
  steps_ = fitted.steps;
  int64_t& told = told_ends_[run_];
  if (std::abs(fitted.steps - told) * 4 <= told) return;
  told = fitted.steps;
  say(fmt::format("to finish in time, the schedule is fitted to about {}", counted(told, "step")));
}

void Narrator::tell(const event::Runs& runs) {
  say(runs_in_words(std::ssize(runs.names), runs.sharing));
  runs_.emplace(runs.names);
}

void Narrator::tell(const event::FoldsEnd& end) {
  if (end.trial.empty()) return say(folds_in_words(end.summary));
  if (const auto& oof = end.summary.oof) {
    say(fmt::format("{}: out of fold: {}", end.trial, scores_in_words(*oof)));
  }
}

void Narrator::tell(const event::SweepEnd& end) { say(sweep_in_words(end.summary)); }

void Narrator::tell(const event::Blended& blended) { say(blend_in_words(blended)); }

void Narrator::show_outcome_in_brief(const RunSummary& summary) {
  if (summary.status == RunStatus::kDone) {
    say(fmt::format("done: {}{}", speed_in_words(summary), export_in_words(summary)));
  } else if (summary.status == RunStatus::kStopped) {
    say(fmt::format("stopped after step {}", summary.steps));
  } else if (summary.stopped_by == StopCause::kDivergence) {
    say(split_at(summary.error.value(), "\n").at(0));
  }
}

void Narrator::show_outcome(const RunSummary& summary) {
  if (summary.status == RunStatus::kFailed) return console_.clear();
  say(titled_scores("valid", summary.valid));
  say(titled_scores("test", summary.test));
  if (summary.status == RunStatus::kStopped) {
    if (summary.model) say(export_in_words(summary));
    return say(fmt::format(
        "stopped by {} after step {} of {}; {}",
        summary.stopped_by == StopCause::kSignal ? "a signal" : "the time limit", summary.steps,
        steps_, summary.checkpoint ? resuming_in_words(*summary.checkpoint) : "nothing is lost"));
  }
  if (summary.stopped_by == StopCause::kPatience) {
    say(fmt::format("stopped early after step {} of {}, since --patience ran out", summary.steps,
                    steps_));
  }
  say(fmt::format("done: {}{}", speed_in_words(summary), export_in_words(summary)));
  const auto& [name, share, advice] = summary.bottleneck.value();
  say(fmt::format("the bottleneck was {}, with {:.0f}% of the time: {}", name, 100 * share,
                  advice));
}

}  // namespace octavo
