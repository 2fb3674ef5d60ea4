#include "runtime/client.h"

#include <algorithm>
#include <map>

namespace octavo {
namespace {

std::shared_ptr<PJRT_Client> create_client(const Plugin& plugin, const Platform& platform,
                                           const std::shared_ptr<KeyValues>& peers) {
  std::vector<PJRT_NamedValue> options;
  const auto add = [&](std::string_view name, PJRT_NamedValue_Type type) -> PJRT_NamedValue& {
    return options.emplace_back(named_value(name, type));
  };
  if (platform.cpu_devices) {
    add("cpu_device_count", PJRT_NamedValue_kInt64).int64_value = *platform.cpu_devices;
  }
  if (platform.gpu_memory_share) {
    add("memory_fraction", PJRT_NamedValue_kFloat).float_value = *platform.gpu_memory_share;
  }
  if (platform.gpu_preallocates.has_value()) {
    add("preallocate", PJRT_NamedValue_kBool).bool_value = *platform.gpu_preallocates;
  }
  Args<PJRT_Client_Create_Args> args;
  if (peers) {
    add("node_id", PJRT_NamedValue_kInt64).int64_value = peers->hosts().index();
    add("num_nodes", PJRT_NamedValue_kInt64).int64_value = peers->hosts().count();
    peers->offer(args);
  }
  args.create_options = options.data();
  args.num_options = options.size();
  plugin.call(&PJRT_Api::PJRT_Client_Create, args, "open the devices");
  auto client =
      plugin.own(args.client, &PJRT_Api::PJRT_Client_Destroy, &PJRT_Client_Destroy_Args::client);
  return {args.client,
          [peers, client](PJRT_Client*) mutable { client.reset(); }};  // It goes first.
}

std::string platform_name(const Plugin& plugin, PJRT_Client* client) {
  Args<PJRT_Client_PlatformName_Args> args;
  args.client = client;
  plugin.call(&PJRT_Api::PJRT_Client_PlatformName, args, "read the platform's name");
  return {args.platform_name, args.platform_name_size};
}

std::vector<PJRT_Device*> own_devices(const Plugin& plugin, PJRT_Client* client) {
  Args<PJRT_Client_AddressableDevices_Args> args;
  args.client = client;
  plugin.call(&PJRT_Api::PJRT_Client_AddressableDevices, args, "list the devices");
  if (args.num_addressable_devices == 0) throw Error("the plugin finds no devices");
  return {args.addressable_devices, args.addressable_devices + args.num_addressable_devices};
}

std::vector<PJRT_Device*> all_devices(const Plugin& plugin, PJRT_Client* client) {
  Args<PJRT_Client_Devices_Args> args;
  args.client = client;
  plugin.call(&PJRT_Api::PJRT_Client_Devices, args, "list all hosts' devices");
  return {args.devices, args.devices + args.num_devices};
}

int host_of(const Plugin& plugin, PJRT_Device* device) {
  Args<PJRT_DeviceDescription_ProcessIndex_Args> args;
  args.device_description = description_of(plugin, device);
  plugin.call(&PJRT_Api::PJRT_DeviceDescription_ProcessIndex, args, "find a device's host");
  return args.process_index;
}

}  // namespace

Client open_client(const Plugin& plugin, const Platform& platform,
                   const std::shared_ptr<KeyValues>& peers) {
  Client client{.handle = create_client(plugin, platform, peers)};
  client.platform = platform_name(plugin, client.handle.get());
  client.devices = own_devices(plugin, client.handle.get());
  const auto id_of = [&](PJRT_Device* device) { return device_id(plugin, device); };

  std::vector<PJRT_Device*> all = all_devices(plugin, client.handle.get());
  if (all.size() == client.devices.size()) {
    all = client.devices;
  } else {  // Nothing says that every host lists them alike.
    for (auto* list : {&all, &client.devices}) std::ranges::sort(*list, {}, id_of);
  }
  std::map<int, std::vector<int>> by_host;
  for (PJRT_Device* device : all) by_host[host_of(plugin, device)].push_back(id_of(device));
  for (const auto& [host, ids] : by_host) {
    if (host == host_of(plugin, client.devices[0])) {
      client.host = static_cast<int>(client.ids.size());
    }
    client.ids.push_back(ids);
  }
  return client;
}

}  // namespace octavo
