#include "train/deadline.h"

#include <fmt/format.h>

#include "base/duration.h"
#include "base/strings.h"

namespace octavo {

void Deadline::count_step(double seconds, double flops) {
  if (!first_step_) {
    first_step_ = seconds;
    return;
  }
  ++steps_;
  seconds_ += seconds;
  flops_ += flops;
}

double Deadline::step_seconds() const {
  return steps_ > 0 ? seconds_ / steps_ : first_step_.value_or(0);
}

// For a pass that has not been timed: moving the weights, computing at half the speed of training,
// and decoding and writing on the host.
double Deadline::pass_seconds(const PassWork& work) const {
  constexpr double kHostSecondsAToken = 1e-6;
  if (work.tokens == 0) return 0;
  const double computing = flops_ > 0 ? 2 * work.flops * seconds_ / flops_ : 0;
  return export_ + computing + kHostSecondsAToken * work.tokens;
}

double Deadline::closing_seconds() const {
  constexpr double kMargin = 1.25, kSpareSeconds = 1, kSpareShare = 0.002;
  const double validation = validation_ > 0 ? validation_ : pass_seconds(valid_);
  return kMargin * (checkpoint_ + validation + export_ + pass_seconds(test_)) + kSpareSeconds +
         kSpareShare * limit_;
}

bool Deadline::allows(int64_t steps, double elapsed) const {
  return elapsed + static_cast<double>(steps) * step_seconds() + closing_seconds() <= limit_;
}

std::optional<std::string> Deadline::forecast(int64_t step, int64_t steps, double elapsed) {
  constexpr double kEnoughSteps = 20, kEnoughSeconds = 5;
  if (has_forecast_ || (steps_ < kEnoughSteps && seconds_ < kEnoughSeconds)) return std::nullopt;
  has_forecast_ = true;
  if (allows(steps - step, elapsed)) return std::nullopt;
  const double room = std::max(0.0, limit_ - elapsed - closing_seconds());
  return fmt::format(
      "the run will not fit in the time limit: its steps need {} more, and have {}. It will stop "
      "with a checkpoint and a model by step {} of {}",
      format_duration(static_cast<double>(steps - step) * step_seconds()), format_duration(room),
      with_commas(step + static_cast<int64_t>(room / step_seconds())), with_commas(steps));
}

}  // namespace octavo
