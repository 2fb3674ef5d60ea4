// The CUDA plugin's way to register foreign code, which passes it on to the CPU plugin's.
#include <xla/ffi/api/c_api.h>

#include <cstring>
#include <span>

#include "fake.h"

namespace fake {
namespace {

struct GpuArgs {
  size_t struct_size;
  const char* name;
  size_t name_size;
  int is_ffi;
  XLA_FFI_Handler *instantiate, *prepare, *initialize, *execute;
};

struct CpuArgs {
  size_t struct_size;
  const char* name;
  size_t name_size;
  XLA_FFI_Handler* handler;
  const char* platform;
  size_t platform_size;
  uint32_t traits;
};

template <class Args, size_t kOtherFunctions>
struct Extension {
  PJRT_Extension_Base base;
  std::array<PJRT_Error* (*)(Args*), kOtherFunctions + 1> functions;
};

XLA_FFI_Handler *gpu_handler = nullptr, *initializer = nullptr;

// Results start as NaNs, so that one that a kernel leaves unwritten shows.
XLA_FFI_Error* with_a_stream(XLA_FFI_CallFrame* call) {
  if (call->extension_start != nullptr) return gpu_handler(call);
  for (void* result : std::span(call->rets.rets, call->rets.size)) {
    const auto& buffer = *static_cast<XLA_FFI_Buffer*>(result);
    size_t bytes = buffer.dtype == XLA_FFI_DataType_F32 ? 4 : 2;
    for (const int64_t size : std::span(buffer.dims, buffer.rank)) bytes *= size;
    std::memset(buffer.data, 0xff, bytes);
  }
  XLA_FFI_Api api = *call->api;
  api.XLA_FFI_Stream_Get = [](XLA_FFI_Stream_Get_Args*) -> XLA_FFI_Error* { return nullptr; };
  XLA_FFI_CallFrame on_gpu = *call;
  on_gpu.api = &api;
  if (initializer != nullptr) {
    on_gpu.stage = XLA_FFI_ExecutionStage_INITIALIZE;
    if (XLA_FFI_Error* failure = initializer(&on_gpu)) return failure;
    on_gpu.stage = call->stage;
  }
  return gpu_handler(&on_gpu);
}

PJRT_Error* register_call(GpuArgs* args) {
  gpu_handler = args->execute;
  initializer = args->initialize;
  const PJRT_Extension_Base* ffi = cpu().extension_start;
  while (ffi->type != PJRT_Extension_Type_FFI) ffi = ffi->next;
  auto on_cpu = sized<CpuArgs>({0, args->name, args->name_size, with_a_stream, "Host", 4});
  return reinterpret_cast<const Extension<CpuArgs, 2>*>(ffi)->functions.back()(&on_cpu);
}

}  // namespace

void offer_custom_calls(PJRT_Api& api) {
  static Extension<GpuArgs, 0> extension{
      {.struct_size = sizeof extension, .type = PJRT_Extension_Type_Gpu_Custom_Call},
      {register_call}};
  api.extension_start = setting("FAKE_TPU_KERNELS").empty() ? nullptr : &extension.base;
}

}  // namespace fake
