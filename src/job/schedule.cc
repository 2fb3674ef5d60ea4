#include "job/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"

namespace octavo {
namespace {

// For a run that names neither. bench/defaults.py is what they rest on.
struct DefaultSchedule {
  double learning_rate, epochs;
};

// Narrow models need higher rates. It has one digit.
double rate_for(int64_t width, double at_768, double power) {
  const double rate = at_768 * std::pow(768.0 / static_cast<double>(width), power);
  return *parse_number(fmt::format("{:.0e}", std::min(rate, 1e-3)));
}

// Three, as usual; but small data gets more, since a few dozen steps teach a model little.
double epochs_for(int64_t steps_per_epoch, double enough_steps, double most) {
  return std::clamp(std::ceil(enough_steps / static_cast<double>(steps_per_epoch)), 3.0, most);
}

// A new head of many outputs has far to go before it tells them all apart. One of few soon
// overfits.
DefaultSchedule default_schedule(int64_t width, int64_t outputs, int64_t steps_per_epoch) {
  const double rate = rate_for(width, 3e-5, 1.25);
  if (outputs > 20) return {2 * rate, epochs_for(steps_per_epoch, 2000, 40)};
  return {rate, epochs_for(steps_per_epoch, 500, 20)};
}

DefaultSchedule version_1_schedule(int64_t width, int64_t steps_per_epoch) {
  return {rate_for(width, 4e-5, 1.5), epochs_for(steps_per_epoch, 200, 20)};
}

// Rounds up, as Trainer does.
int64_t steps_in(double share, int64_t steps) {
  return static_cast<int64_t>(std::ceil(share * static_cast<double>(steps)));
}

}  // namespace

Schedule make_schedule(const Settings& settings, const ModelConfig& config, int64_t steps_per_epoch,
                       const Events& events) {
  const DefaultSchedule usual =
      settings.is_version_1()
          ? version_1_schedule(config.width, steps_per_epoch)
          : default_schedule(config.width, config.head.is_pretrained() ? 0 : config.head.outputs,
                             steps_per_epoch);
  const double epochs = settings.epochs.value_or(usual.epochs);
  const int64_t steps = settings.max_steps.value_or(steps_in(epochs, steps_per_epoch));
  Schedule schedule{.kind = settings.schedule,
                    .peak = settings.learning_rate.value_or(usual.learning_rate),
                    .warmup_steps = settings.warmup < 1 ? steps_in(settings.warmup, steps)
                                                        : static_cast<int64_t>(settings.warmup),
                    .steps = steps};
  if (const std::optional<int> devices = settings.rate_devices) {
    const double unscaled = schedule.peak;
    schedule.peak *= settings.scale_learning_rate == "sqrt" ? std::sqrt(*devices) : *devices;
    events.note(fmt::format("the learning rate is {:.3g}, which is {:g} scaled for {}",
                            schedule.peak, unscaled, counted(*devices, "device")));
  }
  if (schedule.warmup_steps >= schedule.steps) {
    events.note("the run ends during its warm-up, which starts at a rate of 0; see --warmup");
  }
  return schedule;
}

double ScheduleFit::position_after(int64_t step) const {
  const double share = static_cast<double>(step - from) / static_cast<double>(end - from);
  return std::lerp(position, static_cast<double>(of), share);
}

ScheduleFit Schedule::fitted(int64_t step, int64_t end,
                             const std::optional<ScheduleFit>& fit) const {
  return {step, fit ? fit->position_after(step) : static_cast<double>(step), end, steps};
}

double Schedule::rate(int64_t step, const std::optional<ScheduleFit>& fit) const {
  const double done = fit ? fit->position_after(step - 1) : static_cast<double>(step - 1);
  const auto warmup = static_cast<double>(warmup_steps);
  if (done < warmup) return peak * done / warmup;
  const double progress = (done - warmup) / std::max(1.0, static_cast<double>(steps) - warmup);
  if (kind == "linear") return peak * (1 - progress);
  if (kind == "cosine") return peak * (1 + std::cos(std::numbers::pi * progress)) / 2;
  if (kind == "constant") return peak;
  throw InputError("there is no schedule '{}'\nchoose linear, cosine or constant", kind);
}

}  // namespace octavo
