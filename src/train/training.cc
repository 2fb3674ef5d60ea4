#include "train/training.h"

#include <cmath>
#include <deque>

#include "job/trials.h"
#include "run/export.h"
#include "run/users_files.h"
#include "run/validation.h"
#include "run/worker.h"

namespace octavo {

struct Training::Started {
  std::optional<StepReport> report;
};

struct Training::Parts {
  Parts(TrainOptions given, const Listener& listener)
      : options(std::move(given)),
        events(as_json(listener)),
        session(options, events),
        files(options, events),
        worker(session, options, files) {
    if (options.has_several_runs() || options.finish_in) {
      throw InputError("a loop of your own takes no folds, --sweep or --finish-in\nleave it out");
    }
    refuse_idle_flags(options);
    worker.read({});
    worker.plan();
    worker.prepare({});
  }

  void finish_oldest() {
    running.front().second->report = worker.trainer().finish(running.front().first);
    running.pop_front();
  }

  // The model as it stands, with its scores and thresholds if it has been evaluated.
  KeptModel& settle() {
    while (!running.empty()) finish_oldest();
    if (model.step != worker.trainer().steps_started()) {
      model = untuned(worker.loaded_job(), worker.trainer().steps_started());
    }
    return model;
  }

  static const StepReport& report_of(const std::weak_ptr<Parts>& owner, const Started& started) {
    for (const std::shared_ptr<Parts> parts = owner.lock(); !started.report;) {
      if (!parts) throw Error("a step's result was first read after its Training had ended");
      parts->finish_oldest();
    }
    return *started.report;
  }

  TrainOptions options;
  Events events;
  Session session;
  DataFiles files;
  Worker worker;
  std::deque<std::pair<Step, std::shared_ptr<Started>>> running;
  KeptModel model{.step = -1};
};

float Training::Result::loss() const { return Parts::report_of(parts_, *started_).loss; }
float Training::Result::grad_norm() const { return Parts::report_of(parts_, *started_).grad_norm; }

Training::Training(const TrainOptions& options, const Listener& listener)
    : parts_(std::make_shared<Parts>(options, listener)) {}

// The devices must not close under a step.
Training::~Training() {
  try {
    if (!parts_->running.empty()) parts_->running.back().first.report.download();
    parts_->settle();
  } catch (const std::exception&) {  // Nothing was saved from those steps.
  }
}

int64_t Training::steps() const { return parts_->worker.loaded_job().schedule.steps; }
int64_t Training::steps_per_epoch() const {
  return parts_->worker.loaded_job().order().steps_per_epoch();
}
int64_t Training::steps_taken() const { return parts_->worker.trainer().steps_started(); }
double Training::learning_rate() const { return parts_->worker.loaded_job().schedule.peak; }

Training::Result Training::step(std::optional<double> learning_rate) {
  if (steps_taken() == steps()) {
    throw Error("all {} steps have been taken\nraise --epochs or --max-steps", steps());
  }
  if (learning_rate && !(std::isfinite(*learning_rate) && *learning_rate >= 0)) {
    throw Error("the learning rate must be a number of 0 or more, and is {}", *learning_rate);
  }
  if (parts_->running.size() > kStepsAhead) parts_->finish_oldest();
  Result result(parts_, std::make_shared<Started>());
  parts_->running.emplace_back(parts_->worker.trainer().step(learning_rate), result.started_);
  return result;
}

Json Training::evaluate() {
  if (!parts_->worker.loaded_job().corpus.valid) {
    throw InputError("there is nothing to evaluate\npass --valid or --valid-fraction");
  }
  KeptModel& model = parts_->settle();
  validate(parts_->worker.loaded_job(), parts_->worker.validate(), model);
  return *model.scores;
}

void Training::save(const fs::path& folder) {
  const bool is_model = read_json_or_null(folder / "config.json").contains("octavo");
  if (fs::exists(folder) && !is_model && !(fs::is_directory(folder) && fs::is_empty(folder))) {
    throw InputError("{} holds something that is not a model of Octavo's\nchoose a new folder",
                     folder.string());
  }
  const fs::path target = fs::weakly_canonical(fs::absolute(folder) / "config.json").parent_path();
  fs::create_directories(target.parent_path());
  const KeptModel& model = parts_->settle();
  const UsersFiles users_files(target, parts_->events);
  users_files.around([&] {
    export_model(target, parts_->worker.loaded_job(), model, parts_->worker.trainer().weights());
  });
}

}  // namespace octavo
