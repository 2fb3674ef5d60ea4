// Tries a GPU's kernels against their plain definitions, before any run relies on them.
#pragma once

#include "runtime/devices.h"

namespace octavo {

// What is wrong with them, or nothing. Hosts that compile together must all call it.
std::string cuda_kernels_fault(const Devices& devices);

}  // namespace octavo
