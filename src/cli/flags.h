// Settings as flags, and what the program tells of them.
#pragma once

#include "job/declaration.h"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace octavo {

// All of a command's, in one call. Their options must outlive the command.
void add_flags(CLI::App& command, const SettingList& settings);

// The words that follow no flag.
void add_paths(CLI::App& command, const std::string& name, Paths& paths, const std::string& help);

// Whether it takes a list only as one word, with commas.
bool takes_commas(const CLI::Option& flag);

// Ends the help of the program, and of each command, with examples.
void add_examples(CLI::App& app);

// For each command its flags, each with `name`, `type`, `value`, `choices`, `repeats`, `commas`,
// `heading` and `help`. The commands that are for programs are apart, under `hidden`. `trainer` has
// the names of Trainer's arguments.
Json describe_flags(const CLI::App& app);

}  // namespace octavo
