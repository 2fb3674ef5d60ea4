// What limits a run, and the flag that would help.
#pragma once

#include "step/strategy.h"

namespace octavo {

// Where a run's time went, in seconds.
struct Timing {
  double loading = 0;    // The data and the model.
  double compiling = 0;  // Only the time for which nothing else could go on.
  double training = 0;
  double host_wait = 0;  // A part of `training`.
  double evaluating = 0;
  double saving = 0;

  Json to_json() const {
    return {
        {"loading", loading},     {"compiling", compiling},   {"training", training - host_wait},
        {"host_wait", host_wait}, {"evaluating", evaluating}, {"saving", saving}};
  }
};

class Advisor {
 public:
  // Both must outlive this object.
  Advisor(const Job& job, const Strategy& strategy)
      : job_(job), strategy_(strategy), hardware_(strategy.hardware()) {}

  // What would make the steps faster, the most promising first.
  std::vector<std::string> on_steps() const;

  // The members `name`, `share` (of the whole time) and `advice`.
  Json bottleneck(const Timing& timing) const;

 private:
  std::string on_compiling() const;

  const Job& job_;
  const Strategy& strategy_;
  const Hardware& hardware_;
};

}  // namespace octavo
