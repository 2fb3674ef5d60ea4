#pragma once

#include "base/json.h"

namespace octavo {

// What `octavo inspect` has found, for a person to read.
std::string inspection_in_words(const Json& report);

}  // namespace octavo
