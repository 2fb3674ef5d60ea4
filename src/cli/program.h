// The octavo program as a library, for one of your own with a custom head, loss or loop.
#pragma once

#include "base/events.h"
#include "job/options.h"

namespace octavo {

// All of `octavo`, with `custom` wherever a model runs. Return its result from main.
// It takes over the process's signals, and ends the process at an error.
int run_program(int argc, char** argv, const Custom& custom = {});

// The flags of `octavo train` but for those of tracking, as options. At --help or a wrong flag it
// ends the process.
TrainOptions parse_train_flags(int argc, char** argv);

// Tells of events on standard error, as `octavo` does.
Listener narrator();

namespace detail {
bool use_home(const char* folder);
}

}  // namespace octavo
