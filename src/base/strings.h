// Small helpers for reading and showing text.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace octavo {

using Names = std::vector<std::string>;

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Without ASCII white space at either end.
std::string_view trim(std::string_view text);
std::string_view without_byte_order_mark(std::string_view text);
std::string ascii_lower(std::string_view text);

// What two names of a column have in common: they may differ in case and outer spaces.
std::string folded(std::string_view name);

// The parts between any of the `separators`, trimmed, without those that are empty.
std::vector<std::string> split_at(std::string_view text, std::string_view separators);

// The finite number that the whole of `text` spells, if any.
std::optional<double> parse_number(std::string_view text);
// The same, with a decimal point or a decimal comma.
std::optional<double> parse_score(std::string_view text);

// 12284 becomes "12,284".
std::string with_commas(int64_t number);

// For example "1 device" or "2,000 rows".
std::string counted(int64_t number, std::string_view noun);

// For example "3.2 GB" or "850 MB", in powers of ten.
std::string in_bytes(int64_t bytes);

// A user's text, fit for a message: quoted, shortened, and with control characters escaped.
std::string quote(std::string_view text);

// At most `bytes` of a text, and then "...". No character is cut in two.
std::string shortened(std::string_view text, size_t bytes);

// A web address with *** in place of its user and password, however those are spelled.
std::string without_password(std::string_view address);

// The first few of `texts`, each quoted.
std::string quote_some(std::span<const std::string> texts);

// The seconds in a text such as "8h30m", "1.5h" or "45s". Every number needs its unit.
std::optional<double> parse_duration(std::string_view text);

// For example "42s", "3m07s" or "2h05m".
std::string format_duration(double seconds);

}  // namespace octavo
