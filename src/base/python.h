// Starts Python for the few jobs that need its packages. It never sees a device.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/file.h"

namespace octavo {

// $OCTAVO_PYTHON, which the installed command sets to its own interpreter, or else python3.
std::string python();

// The script helpers/NAME.py, which comes with the program.
std::string helper_script(std::string_view name);

// The child gets `descriptors` as its 0, 1, 2 and so on, and no others; -1 stands for /dev/null. It
// has a session of its own, so Ctrl-C does not reach it. Throws if Python cannot be started.
pid_t start_python(const std::vector<std::string>& arguments, const std::vector<int>& descriptors);

// Hands on what Python prints. If that fails, throws an InputError with its standard error.
// `input` is the descriptor of its standard input.
void run_python(const std::vector<std::string>& arguments,
                const std::function<void(std::string_view block)>& take, int input = -1);

}  // namespace octavo
