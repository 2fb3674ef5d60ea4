// What the program tells of its own flags.
#pragma once

#include "base/json.h"

namespace CLI {
class App;
}

namespace octavo {

// Ends the help of the program, and of each command, with examples.
void add_examples(CLI::App& app);

// For each command its flags, each with `name`, `type`, `value`, `choices`, `repeats` and `help`;
// and under `trainer`, the names of Trainer's arguments.
Json describe_flags(const CLI::App& app);

}  // namespace octavo
