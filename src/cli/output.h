// What the program writes for other programs, and how it ends.
#pragma once

#include <string_view>

#include "base/events.h"

namespace octavo {

// Of several hosts, one reports. On each of the others, `following` is the last event passed on.
Observer until_following(Observer observer);

// Keeps standard output for print_result. Whatever else is printed there from now on, as by a
// plugin or NCCL, goes to standard error.
void reserve_standard_output();

// Prints one line of results. Throws if standard output cannot take it.
void print_result(std::string_view line);

enum ExitStatus { kDone = 0, kFailed = 1, kWrongInput = 2, kStopped = 75, kCutShort = 130 };

// Prints an error, and ends at once. A compile may still be running, so nothing is torn down under
// it.
[[noreturn]] void fail(std::string_view text, ExitStatus status);

}  // namespace octavo
