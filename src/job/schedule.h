// The learning rate at each step, as transformers' Trainer has it.
#pragma once

#include "base/events.h"
#include "job/settings.h"
#include "models/config.h"

namespace octavo {

// What is left of a schedule, spread over another number of steps.
struct ScheduleFit {
  int64_t from = 0;     // The steps that were done when it was made.
  double position = 0;  // How far those had come, in the schedule's own steps.
  int64_t end = 0;      // The last step.
  int64_t of = 0;       // The schedule's own last step.

  double position_after(int64_t step) const;
};

struct Schedule {
  std::string kind = "linear";  // After the warm-up: linear, cosine or constant.
  double peak = 0;
  int64_t warmup_steps = 0;
  int64_t steps = 0;
  std::optional<int64_t> plain_steps;  // Before the adversarial ones, if there are any.

  // Steps count from 1. With a warm-up, the first has a rate of 0.
  double rate(int64_t step, const std::optional<ScheduleFit>& fit = {}) const;
  bool is_adversarial(int64_t step, const std::optional<ScheduleFit>& fit = {}) const;
  // Goes on after `step` from where `fit` has led, and reaches the same last rate at `end`.
  ScheduleFit fitted(int64_t step, int64_t end, const std::optional<ScheduleFit>& fit) const;
};

// Before it is scaled for the devices.
double peak_rate(const Settings& settings, const ModelConfig& config);

// What the settings leave open is chosen by the model and the size of the data.
Schedule make_schedule(const Settings& settings, const ModelConfig& config, int64_t steps_per_epoch,
                       const Events& events);

}  // namespace octavo
