// What a bug report should tell of a machine.
#pragma once

#include "base/lists.h"

namespace octavo {

// By their headings. Of the environment it reads only variables that steer the devices.
Named<std::string> machine_facts();

}  // namespace octavo
