#include "base/duration.h"

#include <fmt/format.h>

#include <cmath>

#include "base/strings.h"

namespace octavo {

std::optional<double> parse_duration(std::string_view text) {
  constexpr std::pair<char, double> kUnits[] = {{'d', 86400}, {'h', 3600}, {'m', 60}, {'s', 1}};
  std::optional<double> seconds;
  for (const auto& [unit, length] : kUnits) {
    const size_t end = text.find(unit);
    if (end == text.npos) continue;
    const double count = parse_number(text.substr(0, end)).value_or(-1);
    if (count < 0) return std::nullopt;
    seconds = seconds.value_or(0) + count * length;
    text.remove_prefix(end + 1);
  }
  return text.empty() ? seconds : std::nullopt;
}

std::string format_duration(double seconds) {
  const int64_t whole = std::lround(seconds);
  if (whole < 60) return fmt::format("{}s", whole);
  if (whole < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
}

}  // namespace octavo
