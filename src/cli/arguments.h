// What a user typed, turned into the flags that a command declares.
#pragma once

#include "cli/setting.h"

namespace CLI {
class App;
}

namespace octavo {

// Adds the settings of --config, which those typed override, and translates Trainer's arguments,
// adding to `notes` those that are ignored. An unknown flag is refused, with the nearest known one.
Settings resolve_arguments(const CLI::App& command, std::span<const std::string> words,
                           std::vector<std::string>& notes);

std::vector<std::string> to_words(const Settings& settings);

// "did you mean X?" and a line break, if one of `names` is much like `typed`. X has `prefix`.
std::string suggestion(std::string_view typed, const std::vector<std::string>& names,
                       std::string_view prefix = "");

}  // namespace octavo
