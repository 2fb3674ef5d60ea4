#include "runtime/devices.h"

#include <algorithm>

#include "runtime/compile_cache.h"
#include "runtime/cpu_kernels.h"
#include "runtime/device_facts.h"
#include "runtime/platform.h"
#include "runtime/plugin.h"

namespace octavo {
namespace {

PJRT_Buffer_Type buffer_type(DType type) {
  switch (type) {
    case DType::kBool: return PJRT_Buffer_Type_PRED;
    case DType::kI32: return PJRT_Buffer_Type_S32;
    case DType::kU32: return PJRT_Buffer_Type_U32;
    case DType::kBF16: return PJRT_Buffer_Type_BF16;
    case DType::kF32: return PJRT_Buffer_Type_F32;
    case DType::kF64: return PJRT_Buffer_Type_F64;
  }
  return PJRT_Buffer_Type_INVALID;
}

std::shared_ptr<PJRT_Client> create_client(const Plugin& plugin, const Platform& platform) {
  std::vector<PJRT_NamedValue> options;
  const auto add = [&](std::string_view name, PJRT_NamedValue_Type type) -> PJRT_NamedValue& {
    return options.emplace_back(PJRT_NamedValue{.struct_size = PJRT_NamedValue_STRUCT_SIZE,
                                                .name = name.data(),
                                                .name_size = name.size(),
                                                .type = type,
                                                .value_size = 1});
  };
  if (platform.cpu_devices) {
    add("cpu_device_count", PJRT_NamedValue_kInt64).int64_value = *platform.cpu_devices;
  }
  if (platform.gpu_memory_share) {
    add("memory_fraction", PJRT_NamedValue_kFloat).float_value = *platform.gpu_memory_share;
  }
  Args<PJRT_Client_Create_Args> args;
  args.create_options = options.data();
  args.num_options = options.size();
  plugin.call(&PJRT_Api::PJRT_Client_Create, args, "open the devices");
  return plugin.own(args.client, &PJRT_Api::PJRT_Client_Destroy, &PJRT_Client_Destroy_Args::client);
}

std::vector<PJRT_Device*> list_devices(const Plugin& plugin, PJRT_Client* client) {
  Args<PJRT_Client_AddressableDevices_Args> args;
  args.client = client;
  plugin.call(&PJRT_Api::PJRT_Client_AddressableDevices, args, "list the devices");
  if (args.num_addressable_devices == 0) throw Error("the plugin finds no devices");
  return {args.addressable_devices, args.addressable_devices + args.num_addressable_devices};
}

std::string platform_name(const Plugin& plugin, PJRT_Client* client) {
  Args<PJRT_Client_PlatformName_Args> args;
  args.client = client;
  plugin.call(&PJRT_Api::PJRT_Client_PlatformName, args, "read the platform's name");
  return {args.platform_name, args.platform_name_size};
}

std::map<std::string, std::string> compiler_flags(std::string_view platform,
                                                  const DeviceOptions& options) {
  // With XNNPACK, the CPU plugin packs a product's right operand once if it is an input, and goes
  // on using that copy while the address stays the same. Weights updated in place would seem
  // frozen. Its successor must go with it, or products in bf16 compile and then fail to run.
  if (platform == "cpu") {
    return {{"xla_cpu_use_xnnpack", "False"}, {"xla_cpu_experimental_ynn_fusion_type", ""}};
  }
  // Otherwise a GPU adds in the order that its threads arrive, and picks kernels by timing them.
  if (platform == "cuda" && options.deterministic) return {{"xla_gpu_deterministic_ops", "True"}};
  return {};
}

}  // namespace

Devices::Devices(const DeviceOptions& options) {
  const Platform choice = prepare_platform(options);
  plugin_path_ = fs::absolute(choice.plugin);
  reason_ = choice.reason;
  try {
    plugin_ = &Plugin::load(choice.plugin);
    client_ = create_client(*plugin_, choice);
    devices_ = list_devices(*plugin_, client_.get());
  } catch (const Error& error) {
    if (choice.cpu_devices) throw;
    explain_failure_to_open(options, error);
  }

  const std::string platform = platform_name(*plugin_, client_.get());
  if (choice.name != "auto" && choice.name != platform) {
    throw InputError("{} is a plugin for {}, not {}\ngive another --plugin, or pass --platform {}",
                     choice.plugin.string(), platform, choice.name, platform);
  }
  const int wanted = options.count.value_or(count());
  if (wanted > count()) throw TooFewDevices(wanted, count(), platform);
  available_ = choice.cpu_devices ? most_cpu_devices() : count();
  devices_.resize(wanted);
  for (PJRT_Device* device : devices_) {
    ids_.push_back(device_id(*plugin_, description_of(*plugin_, device)));
  }

  hardware_ = describe_hardware(*plugin_, platform, devices_, options.precision);
  compiler_flags_ = compiler_flags(platform, options);
  if (platform == "cpu") {
    in_flight_ = std::make_shared<DeviceEvents>();
    hardware_.target.kernels = options.kernels && hardware_.target.precision == DType::kF32 &&
                               register_cpu_kernels(*plugin_);
  }
  if (options.compile_cache) {
    cache_ = std::make_shared<CompileCache>(cache_context());
  }
}

Buffer Devices::upload(const Array& array) const { return upload_each({&array, 1}); }

Buffer Devices::upload(std::span<const Array> arrays) const {
  const auto differs = [&](const Array& array) { return array.shape() != arrays[0].shape(); };
  if (arrays.size() != devices_.size() || std::ranges::any_of(arrays, differs)) {
    throw Error("upload: expected {} arrays of one shape", devices_.size());
  }
  return upload_each(arrays);
}

// Takes an array for each replica, or one for them all.
Buffer Devices::upload_each(std::span<const Array> arrays) const {
  Buffer buffer;
  buffer.shape_ = arrays[0].shape();
  buffer.replicas_ = std::make_shared<Buffer::Replicas>(*plugin_, devices_.size());
  for (size_t d = 0; d < devices_.size(); ++d) {
    Args<PJRT_Client_BufferFromHostBuffer_Args> args;
    args.client = client_.get();
    args.data = arrays[d % arrays.size()].bytes().data();
    args.type = buffer_type(buffer.shape_.type);
    args.dims = buffer.shape_.dims.data();
    args.num_dims = buffer.shape_.dims.size();
    args.host_buffer_semantics = PJRT_HostBufferSemantics_kImmutableOnlyDuringCall;
    args.device = devices_[d];
    plugin_->call(&PJRT_Api::PJRT_Client_BufferFromHostBuffer, args, "copy to a device");
    buffer.replicas_->handles[d] = args.buffer;

    Args<PJRT_Event_Destroy_Args> copied;  // Of no use, since the call has made its copy.
    copied.event = args.done_with_host_buffer;
    plugin_->call(&PJRT_Api::PJRT_Event_Destroy, copied, "copy to a device");
  }
  return buffer;
}

}  // namespace octavo
