// The table of functions. It is shorter than the header's, as an older plugin's is, yet its
// functions want larger argument structs, as a newer plugin's do.
#include <dlfcn.h>

#include <cstring>

#include "fake.h"

namespace fake {
namespace {

PJRT_Api lenient;  // The functions, without their check on sizes.

template <auto kFunction, class Struct>
PJRT_Error* strict(Struct* args) {
  constexpr size_t kNewFields = 16;
  if (args->struct_size < sizeof(Struct) + kNewFields) {
    return error({PJRT_Error_Code_INVALID_ARGUMENT, "Unexpected size of an argument struct"});
  }
  PJRT_Error* result = (lenient.*kFunction)(args);
  std::memset(reinterpret_cast<char*>(args) + sizeof(Struct), 0xff, kNewFields);
  return result;
}

template <auto... kFunctions>
void make_strict(PJRT_Api& api) {
  lenient = api;
  ((api.*kFunctions = strict<kFunctions>), ...);
}

template <class Struct>
PJRT_Error* unimplemented(Struct* /*args*/) {
  return error({PJRT_Error_Code_UNIMPLEMENTED, "Not implemented"});
}

template <class... Function>
void leave_out(const std::string& how, Function*&... functions) {
  if (how == "absent") ((functions = nullptr), ...);
  if (how == "unimplemented") ((functions = unimplemented), ...);
}

// Whatever follows a real table in memory is no function to call.
void end_table(PJRT_Api& api, size_t size) {
  api.struct_size = size;
  std::memset(reinterpret_cast<char*>(&api) + size, 0xff, sizeof api - size);
}

PJRT_Error* initialize(PJRT_Plugin_Initialize_Args* args) {
  if (setting("TPU_SKIP_MDS_QUERY").empty() && setting("FAKE_TPU_GPU").empty()) {
    return error({PJRT_Error_Code_UNAVAILABLE, "libtpu would have queried the metadata address"});
  }
  return cpu().PJRT_Plugin_Initialize(args);
}

PJRT_Api make_api() {
  PJRT_Api api = cpu();
  offer_custom_calls(api);
  api.pjrt_api_version.minor_version = 40;
  api.PJRT_Plugin_Initialize = initialize;
  replace_errors(api);
  replace_client(api);
  replace_compiler(api);
  replace_execution(api);
  replace_topology(api);

  using A = PJRT_Api;
  make_strict<&A::PJRT_Plugin_Initialize, &A::PJRT_Error_GetCode, &A::PJRT_Event_Await,
              &A::PJRT_Event_IsReady, &A::PJRT_Event_Destroy, &A::PJRT_Client_Create,
              &A::PJRT_Client_PlatformName, &A::PJRT_Client_PlatformVersion,
              &A::PJRT_Client_AddressableDevices, &A::PJRT_Client_Devices,
              &A::PJRT_DeviceDescription_ProcessIndex, &A::PJRT_Client_Compile,
              &A::PJRT_Client_BufferFromHostBuffer, &A::PJRT_Device_GetDescription,
              &A::PJRT_Device_MemoryStats, &A::PJRT_DeviceDescription_Id,
              &A::PJRT_DeviceDescription_Kind, &A::PJRT_DeviceDescription_Attributes,
              &A::PJRT_Executable_Serialize, &A::PJRT_Executable_DeserializeAndLoad,
              &A::PJRT_Executable_GetCompiledMemoryStats, &A::PJRT_LoadedExecutable_GetExecutable,
              &A::PJRT_LoadedExecutable_AddressableDevices, &A::PJRT_LoadedExecutable_Execute,
              &A::PJRT_Buffer_ToHostBuffer, &A::PJRT_Buffer_Destroy>(api);

  const std::string lacks = setting("FAKE_TPU_LACKS");
  leave_out(lacks, api.PJRT_Client_PlatformVersion, api.PJRT_Device_MemoryStats,
            api.PJRT_DeviceDescription_Attributes, api.PJRT_Executable_Serialize,
            api.PJRT_Executable_DeserializeAndLoad, api.PJRT_Executable_GetCompiledMemoryStats);
  end_table(api, lacks == "absent" ? offsetof(PJRT_Api, PJRT_Executable_GetCompiledMemoryStats)
                                   : offsetof(PJRT_Api, PJRT_Memory_Kind_Id));
  return api;
}

const PJRT_Api* load_cpu_plugin() {
  // As runtime/platform.cc does for several CPU devices, and for the same reasons.
  ::setenv("PJRT_NPROC", std::to_string(2 * kIds.size()).c_str(), /*overwrite=*/1);
  // Optimised code would take three times as long to compile, and tests run few steps.
  const std::string flags = setting("XLA_FLAGS") +
                            " --xla_backend_optimization_level=0"
                            " --xla_cpu_collective_call_warn_stuck_timeout_seconds=1800"
                            " --xla_cpu_collective_call_terminate_timeout_seconds=3600";
  ::setenv("XLA_FLAGS", flags.c_str(), /*overwrite=*/1);
  void* library = ::dlopen(OCTAVO_CPU_PLUGIN, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) std::abort();
  return reinterpret_cast<const PJRT_Api* (*)()>(::dlsym(library, "GetPjrtApi"))();
}

}  // namespace

const PJRT_Api& cpu() {
  static const PJRT_Api* const api = load_cpu_plugin();
  return *api;
}

}  // namespace fake

extern "C" const PJRT_Api* GetPjrtApi() {
  static const PJRT_Api api = fake::make_api();
  return &api;
}
