#include "run/worker.h"

#include "models/adapters.h"
#include "run/teacher_targets.h"
#include "step/compile_to_fit.h"

namespace octavo {

void Worker::read(const Precedent& precedent) {
  const Settings settings(options_, session_.hardware().devices(), precedent);
  job_.emplace(make(settings));
}

const LoadedJob& Worker::loaded_job() {
  if (!loaded_) loaded_.emplace(load_weights(*job_, session_.events()));
  return *loaded_;
}

void Worker::plan() {
  session_.events().begin(Phase::kPlanning);
  layout_.emplace(fitted_layout(*job_, session_));
}

void Worker::prepare(const std::optional<Restart>& from) {
  if (!layout_->hardware().holds(layout_->state_bytes())) {
    throw InputError("{}", layout_->shortage(std::nullopt));
  }
  const auto taught =
      job_->corpus.teacher ? with_teacher_targets(loaded_job(), files_, session_) : nullptr;
  StepCompilation compilation(session_, *layout_);
  trainer_.emplace(session_, loaded_job(), compilation, from, taught);
  if (job_->corpus.valid) {
    validator_.emplace(session_, job_->corpus.validation_scope().data.tokens,
                       layout_->validation());
  }
}

void Worker::prepare_test() {
  if (const auto& test = job_->corpus.test) {
    tester_.emplace(session_, without_adapters(job_->model.config), test->data.tokens, options_);
  }
}

void Worker::train(int64_t last, const std::function<void(Step)>& take) {
  while (trainer_->steps_started() < last) take(trainer_->step({}, fit_));
}

void Worker::wait_for_program(Data data) {
  std::optional<Predictor>& predictor = data == Data::kValid ? validator_ : tester_;
  if (predictor) predictor->wait_for_program();
}

Matrix<float> Worker::validate() {
  const TokenStore& tokens = job_->corpus.valid->data.tokens;
  return (*validator_)(trainer_->weights_for(validator_->rows()), tokens, {0, tokens.size()});
}

double Worker::time_prediction(int64_t rows) {
  const Dataset sample = job_->corpus.valid->data.slice(0, rows);
  const Named<Buffer> weights = trainer_->weights_for(validator_->rows());
  const Stopwatch watch;
  (*validator_)(weights, sample.tokens, {0, sample.tokens.size()});
  return watch.seconds();
}

void Worker::end_training() {
  trainer_.reset();
  validator_.reset();
}

Matrix<float> Worker::test(const WeightValues& weights) { return (*tester_)(weights); }

}  // namespace octavo
