// What a plugin says of its devices, filled in from published figures. Private to runtime/.
#pragma once

#include <span>

#include "runtime/hardware.h"
#include "runtime/plugin.h"

namespace octavo {

PJRT_DeviceDescription* description_of(const Plugin& plugin, PJRT_Device* device);

// `precision` is as --precision. The target's kernels are left off.
Hardware describe_hardware(const Plugin& plugin, const std::string& platform,
                           std::span<PJRT_Device* const> devices, std::string_view precision);

}  // namespace octavo
