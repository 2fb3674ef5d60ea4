#include "job/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"

namespace octavo {

double Schedule::rate(int64_t step) const {
  const auto done = static_cast<double>(step - 1);
  const auto warmup = static_cast<double>(warmup_steps);
  if (done < warmup) return peak * done / warmup;
  const double progress = (done - warmup) / std::max(1.0, static_cast<double>(steps) - warmup);
  if (kind == "linear") return peak * (1 - progress);
  if (kind == "cosine") return peak * (1 + std::cos(std::numbers::pi * progress)) / 2;
  if (kind == "constant") return peak;
  throw InputError("there is no schedule '{}'\nchoose linear, cosine or constant", kind);
}

}  // namespace octavo
