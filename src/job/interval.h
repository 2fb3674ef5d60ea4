// How often something is done in a run.
#pragma once

#include <cstdint>
#include <string>

namespace octavo {

class Interval {
 public:
  // "500" (steps), "epoch", "0.25epoch" or a time such as "10m". `flag` is for the error.
  Interval(std::string_view flag, std::string_view text);

  // Whether one ends with `step`. `seconds` have passed since the last one did.
  bool ends_at(int64_t step, int64_t steps_per_epoch, double seconds) const;

  // How many end in a mean step that takes so long.
  double per_step(int64_t steps_per_epoch, double step_seconds) const;

  // One text for all spellings of it.
  std::string text() const;

 private:
  enum class Unit { kStep, kEpoch, kSecond };

  double steps(int64_t steps_per_epoch) const;

  Unit unit_ = Unit::kStep;
  double count_ = 0;
};

}  // namespace octavo
