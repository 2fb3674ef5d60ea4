#include "job/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"

namespace octavo {
namespace {

// The default rate and epochs rest on bench/defaults.py, and LoRA's on bench/recipes.py.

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
bool has_many_outputs(const ModelConfig& config) {
  return !config.head.is_pretrained() && config.head.outputs > 20;
}

double default_epochs(const Settings& settings, const ModelConfig& config,
                      int64_t steps_per_epoch) {
  if (settings.is_version_1()) return epochs_for(steps_per_epoch, 200, 20);
  return has_many_outputs(config) ? epochs_for(steps_per_epoch, 2000, 40)
                                  : epochs_for(steps_per_epoch, 500, 20);
}

// Rounds up, as Trainer does.
int64_t steps_in(double share, int64_t steps) {
  return static_cast<int64_t>(std::ceil(share * static_cast<double>(steps)));
}

// Below 1 it is a fraction of the run.
int64_t as_steps(double amount, int64_t steps) {
  return amount < 1 ? steps_in(amount, steps) : static_cast<int64_t>(amount);
}

// The steps before this one, as the schedule counts them.
double steps_before(int64_t step, const std::optional<ScheduleFit>& fit) {
  return fit ? fit->position_after(step - 1) : static_cast<double>(step - 1);
}

}  // namespace

double peak_rate(const Settings& settings, const ModelConfig& config) {
  if (settings.learning_rate) return *settings.learning_rate;
  if (settings.is_version_1()) return rate_for(config.width, 4e-5, 1.5);
  const double rate = rate_for(config.width, 3e-5, 1.25);
  return rate * (has_many_outputs(config) ? 2 : 1) * (config.adapters ? 10 : 1);
}

Schedule make_schedule(const Settings& settings, const ModelConfig& config, int64_t steps_per_epoch,
                       const Events& events) {
  const double epochs = settings.epochs.value_or(default_epochs(settings, config, steps_per_epoch));
  const int64_t steps = settings.max_steps.value_or(steps_in(epochs, steps_per_epoch));
  Schedule schedule{.kind = settings.schedule,
                    .peak = peak_rate(settings, config),
                    .warmup_steps = as_steps(settings.warmup, steps),
                    .steps = steps};
  if (settings.is_adversarial()) {
    const double usual = settings.adversarial == "awp" ? RecipeOptions::kAwpStart : 0;
    schedule.plain_steps = as_steps(settings.adversarial_start.value_or(usual), steps);
    if (*schedule.plain_steps >= steps) {
      events.note("the run ends before its first adversarial step; see --adversarial-start");
    }
  }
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
  return {step, steps_before(step + 1, fit), end, steps};
}

bool Schedule::is_adversarial(int64_t step, const std::optional<ScheduleFit>& fit) const {
  return plain_steps && steps_before(step, fit) >= static_cast<double>(*plain_steps);
}

double Schedule::rate(int64_t step, const std::optional<ScheduleFit>& fit) const {
  const double done = steps_before(step, fit);
  const auto warmup = static_cast<double>(warmup_steps);
  if (done < warmup) return peak * done / warmup;
  const double progress = (done - warmup) / std::max(1.0, static_cast<double>(steps) - warmup);
  if (kind == "linear") return peak * (1 - progress);
  if (kind == "cosine") return peak * (1 + std::cos(std::numbers::pi * progress)) / 2;
  if (kind == "constant") return peak;
  throw InputError("there is no schedule '{}'\nchoose linear, cosine or constant", kind);
}

}  // namespace octavo
