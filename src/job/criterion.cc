#include "job/criterion.h"

namespace octavo {

Criterion criterion_of(const TrainOptions& options) {
  Criterion criterion{options.label_smoothing};
  if (options.loss == "focal") {
    criterion.focus = options.focal_gamma.value_or(RecipeOptions::kFocalGamma);
  }
  if (options.loss == "huber") criterion.distance = Criterion::Distance::kHuber;
  if (options.loss == "l1") criterion.distance = Criterion::Distance::kAbsolute;
  return criterion;
}

double temperature_of(const TrainOptions& options, const TaskInfo& task) {
  if (!task.takes("--teacher-temperature")) return 1;
  return options.teacher_temperature.value_or(RecipeOptions::kTeacherTemperature);
}

void check_criterion(const TrainOptions& options, const TaskInfo& task) {
  if (options.loss == "auto") return;
  if (options.caller.has_loss || options.custom.loss) {
    throw InputError("--loss does not apply beside a loss of your own\nleave out one of the two");
  }
  if (std::ranges::count(task.losses, options.loss) > 0) return;
  throw InputError("--loss {} does not apply to the task {}\nleave it out{}{}", options.loss,
                   task.name, task.losses.empty() ? "" : ", or choose ",
                   fmt::join(task.losses, " or "));
}

double unit_of_loss(const TrainOptions& options, const Rescaling& standard) {
  return options.loss == "l1" ? standard.mean() : standard.mean_square();
}

}  // namespace octavo
