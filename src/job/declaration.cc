#include "job/declaration.h"

#include <charconv>
#include <cmath>

#include "base/strings.h"
#include "base/system.h"
#include "job/options.h"
#include "tasks/task_spec.h"

namespace octavo {
namespace {

FlagValue number(std::string shown, const std::string& expected, bool (*accepts)(double)) {
  const auto check = [=](std::string& text) {
    const auto value = parse_number(text);
    if (!value || !accepts(*value)) {
      return fmt::format("expected {}, got {}", expected, quote(text));
    }
    // The parser would take 010 as octal, and refuse 1e3 for a count.
    if (*value == std::floor(*value) && *value < 0x1p53) text = fmt::format("{:.0f}", *value);
    return std::string();
  };
  return {std::move(shown), check};
}

bool is_whole(double x) { return x >= 0 && x == std::floor(x); }

// No shell has expanded what comes from a config file or from Python, whose Path also turns
// gs://bucket into gs:/bucket.
std::string check_path(std::string& text) {
  if (const size_t colon = text.find(':'); colon < text.find('/') && text[colon + 1] == '/') {
    return fmt::format(
        "{} is a URL, and Octavo uses this machine's files alone\n"
        "give a path, and copy the files from or to there yourself",
        quote(without_password(text)));
  }
  text = expand_home(text);
  return "";
}

// It becomes seconds. A bare number is taken as those.
std::string check_duration(std::string& text) {
  const double seconds = parse_duration(text).value_or(parse_number(text).value_or(0));
  if (seconds <= 0) return "expected a time such as 8h30m, 20m or 45s, got " + quote(text);
  text = fmt::to_string(seconds);
  return "";
}

std::string check_separator(const std::string& text) {
  const bool is_word = text == "tab" || text == "\\t" || text == "none";
  const bool is_one = text.size() == 1 && text.find_first_of("\"\r\n") != 0;
  return is_word || is_one ? "" : "expected one character, tab or none, got " + quote(text);
}

template <class T>
Json option_json(const T& option) {
  if constexpr (std::is_arithmetic_v<T>) {
    return option;
  } else {
    return or_null(option);
  }
}
Json option_json(const Names& names) { return fmt::to_string(fmt::join(names, ",")); }
// One as a string, and several as a list.
Json option_json(const Paths& paths) { return paths.size() == 1 ? Json(paths[0]) : or_null(paths); }

// `text` has passed its flag's check. False if the option cannot hold it.
template <class T>
bool parse_into(T& option, const std::string& text) {
  if constexpr (requires { option.has_value(); }) {
    return parse_into(option.emplace(), text);
  } else if constexpr (std::is_same_v<T, bool>) {
    option = text == "on";
  } else if constexpr (std::is_integral_v<T>) {
    const char* end = text.data() + text.size();
    return std::from_chars(text.data(), end, option) == std::from_chars_result{end, std::errc()};
  } else if constexpr (std::is_floating_point_v<T>) {
    option = *parse_number(text);
  } else {
    option = T{text};
  }
  return true;
}

}  // namespace

namespace value {

const FlagValue kCount = number("N", "a whole number from 1 to 1,000,000,000",
                                [](double x) { return is_whole(x) && x >= 1 && x <= 1e9; });
const FlagValue kSize = number("N", "a whole number from 0 to 1,000,000,000",
                               [](double x) { return is_whole(x) && x <= 1e9; });
const FlagValue kWhole = number("N", "a whole number of 0 or more", is_whole);
const FlagValue kNumber = number("X", "a number", [](double) { return true; });
const FlagValue kNotNegative =
    number("X", "a number of 0 or more", [](double x) { return x >= 0; });
const FlagValue kPositive = number("X", "a number above 0", [](double x) {
  return std::isnormal(static_cast<float>(x)) && x > 0;
});
const FlagValue kRate = number("X", "a number from 0 to below 1",
                               [](double x) { return x >= 0 && static_cast<float>(x) < 1; });
const FlagValue kShare =
    number("X", "a number between 0 and 1", [](double x) { return x > 0 && x < 1; });
const FlagValue kFactor =
    number("X", "a number above 0, up to 1", [](double x) { return x > 0 && x <= 1; });
const FlagValue kProportion =
    number("X", "a number from 0 to 1", [](double x) { return x >= 0 && x <= 1; });
const FlagValue kEpochs =
    number("X", "a number above 0, up to 1,000,000", [](double x) { return x > 0 && x <= 1e6; });
const FlagValue kWarmup = number("X", "a fraction below 1, or a number of steps", [](double x) {
  return x >= 0 && x <= 1e9 && (x < 1 || is_whole(x));
});
const FlagValue kDuration{"TIME", check_duration};
const FlagValue kSeparator{"C", check_separator};
const FlagValue kColumn{"COL"};
const FlagValue kOnOrOff = one_of({"on", "off"});
const FlagValue kAutoOrCount{
    "N|auto", [](std::string& text) {
      const bool is_valid = text == "auto" || kCount.check(text).empty();
      return is_valid ? "" : "expected auto or a whole number from 1, got " + quote(text);
    }};

FlagValue path(std::string shown) { return {std::move(shown), check_path}; }

FlagValue one_of(const Names& choices) {
  return {.shown = fmt::to_string(fmt::join(choices, "|")), .choices = choices};
}

FlagValue task() {
  Names names{"auto"};
  for (const TaskInfo* task : task_table()) names.emplace_back(task->name);
  return one_of(names);
}

}  // namespace value

std::string Setting::key() const {
  std::string name = flag.substr(2);
  std::ranges::replace(name, '-', '_');
  return name;
}

Json Setting::json() const {
  return std::visit([](const auto* own) { return option_json(*own); }, option);
}

std::string Setting::assign(std::string typed) const {
  if (!value.choices.empty() && std::ranges::count(value.choices, typed) == 0) {
    return fmt::format("expected one of {}, got {}", fmt::join(value.choices, ", "), quote(typed));
  }
  if (std::string complaint = value.check ? value.check(typed) : ""; !complaint.empty()) {
    return complaint;
  }
  const bool fits = std::visit([&](auto* own) { return parse_into(*own, typed); }, option);
  return fits ? "" : quote(typed) + " is too large";
}

std::vector<SettingValue> values_of(TrainOptions options) {
  TrainOptions untouched;
  const SettingList defaults = untouched.settings();
  std::vector<SettingValue> values;
  for (const Setting& setting : options.settings()) {
    values.push_back({setting, setting.json(), setting.json() == defaults[values.size()].json()});
    values.back().setting.option = {};
  }
  return values;
}

SettingList under(const std::string& heading, SettingList settings) {
  for (Setting& setting : settings) setting.heading = heading;
  return settings;
}

SettingList unrecorded(SettingList settings) {
  for (Setting& setting : settings) setting.record = Record::kNever;
  return settings;
}

SettingList sweepable(SettingList settings) {
  for (Setting& setting : settings) setting.is_sweepable = true;
  return settings;
}

}  // namespace octavo
