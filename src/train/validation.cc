#include "train/validation.h"

namespace octavo {

TaskSpec task_with(const Job& job, const KeptModel& model) {
  TaskSpec task = job.task->spec();
  task.thresholds = model.thresholds;
  return task;
}

Estimates validate(const Job& job, const Matrix<float>& logits, KeptModel& model) {
  const Split& valid = *job.valid;
  Estimates estimates = job.task->decode(valid, logits);
  model.thresholds = job.task->tuned(valid, estimates);
  model.scores = score(*make_task(task_with(job, model)), valid, estimates);
  return estimates;
}

}  // namespace octavo
