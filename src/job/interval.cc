#include "job/interval.h"

#include <algorithm>
#include <cmath>

#include "base/duration.h"
#include "base/error.h"
#include "base/strings.h"

namespace octavo {

Interval::Interval(std::string_view flag, std::string_view text) {
  if (const auto seconds = parse_duration(text)) {
    unit_ = Unit::kSecond;
    count_ = *seconds;
  } else if (text.ends_with("epoch") || text.ends_with("epochs")) {
    const std::string_view number = text.substr(0, text.rfind("epoch"));
    unit_ = Unit::kEpoch;
    count_ = number.empty() ? 1 : parse_number(number).value_or(0);
  } else if (const double steps = parse_number(text).value_or(0); steps == std::floor(steps)) {
    count_ = steps;
  }
  if (count_ <= 0) {
    throw InputError(
        "{} {} is not an interval\ngive steps, epochs or a time, as in 500, epoch, 0.25epoch or "
        "10m",
        flag, quote(text));
  }
}

bool Interval::ends_at(int64_t step, int64_t steps_per_epoch, double seconds) const {
  if (unit_ == Unit::kSecond) return seconds >= count_;
  const double length = steps(steps_per_epoch);
  const auto ended = [&](int64_t done) {
    return std::floor((static_cast<double>(done) + 1e-6) / length);  // Ten tenths make an epoch.
  };
  return ended(step) > ended(step - 1);
}

double Interval::per_step(int64_t steps_per_epoch, double step_seconds) const {
  return std::min(1.0, unit_ == Unit::kSecond ? step_seconds / count_ : 1 / steps(steps_per_epoch));
}

double Interval::steps(int64_t steps_per_epoch) const {
  return count_ * static_cast<double>(unit_ == Unit::kEpoch ? steps_per_epoch : 1);
}

std::string Interval::text() const {
  if (unit_ == Unit::kSecond) return fmt::format("{}s", count_);
  return fmt::format("{}{}", count_, unit_ == Unit::kEpoch ? "epoch" : "");
}

}  // namespace octavo
