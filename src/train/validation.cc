#include "train/validation.h"

#include "train/export.h"

namespace octavo {

Estimates validate(const Job& job, const Trainer& trainer, Predictor& validator, KeptModel& model) {
  const Split& valid = *job.valid;
  Estimates estimates = job.task->decode(valid, validator(trainer.weights_for(validator.rows())));
  model.thresholds = job.task->tuned(valid, estimates);
  model.scores = score(*make_task(task_with(job, model)), valid, estimates);
  return estimates;
}

}  // namespace octavo
