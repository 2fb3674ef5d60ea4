// How the process ends.
#pragma once

#include <string_view>

namespace octavo {

enum ExitStatus { kDone = 0, kFailed = 1, kWrongInput = 2, kStopped = 75, kCutShort = 130 };

// Prints an error, and ends at once. A compile may still be running, so nothing is torn down under
// it.
[[noreturn]] void fail(std::string_view text, ExitStatus status);

}  // namespace octavo
