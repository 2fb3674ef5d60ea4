// A plugin's client, and the devices that it has opened. Private to runtime/.
#pragma once

#include <span>

#include "runtime/hardware.h"
#include "runtime/key_values.h"
#include "runtime/platform.h"
#include "runtime/plugin.h"

namespace octavo {

struct Client {
  std::shared_ptr<PJRT_Client> handle;
  std::string platform;
  std::vector<PJRT_Device*> devices;  // This host's.
  // Of each host's devices, in an order on which all agree. A pod's client knows of other hosts
  // whether or not it is asked to.
  std::vector<std::vector<int>> ids;
  int host = 0;
};

// With `peers`, it opens the GPUs of all their hosts together.
Client open_client(const Plugin& plugin, const Platform& platform,
                   const std::shared_ptr<KeyValues>& peers);

// ---- What a plugin says of its devices, filled in from published figures

PJRT_DeviceDescription* description_of(const Plugin& plugin, PJRT_Device* device);
inline int device_id(const Plugin& plugin, PJRT_Device* device) {
  return device_id(plugin, description_of(plugin, device));
}

// `precision` is as --precision. The target's kernels are left off.
Hardware describe_hardware(const Plugin& plugin, const std::string& platform,
                           std::span<PJRT_Device* const> devices, std::string_view precision);

}  // namespace octavo
