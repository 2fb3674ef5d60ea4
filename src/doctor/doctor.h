// `octavo doctor`: a small job on the devices that are here, held against the CPU.
#pragma once

#include "base/events.h"
#include "runtime/device_options.h"

namespace octavo {

// Hands `print` each line of the report as soon as it is known, so that a crash loses none. No line
// has a secret, or the user's home folder. Returns whether every check has passed.
bool doctor(const DeviceOptions& options, const Events& events,
            const std::function<void(const std::string& line)>& print);

}  // namespace octavo
