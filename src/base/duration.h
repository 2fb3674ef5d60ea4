// Lengths of time as people write them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace octavo {

// The seconds in a text such as "8h30m", "1.5h" or "45s". Every number needs its unit.
std::optional<double> parse_duration(std::string_view text);

// For example "42s", "3m07s" or "2h05m".
std::string format_duration(double seconds);

}  // namespace octavo
