#include "runtime/cuda_libraries.h"

#include <dlfcn.h>

#include <cmath>
#include <vector>

#include "base/error.h"
#include "base/folder.h"
#include "runtime/discovery.h"

namespace octavo {
namespace {

// Every function of these libraries returns 0 for success.
template <class... Arguments>
int call_in(void* library, const char* name, Arguments... arguments) {
  void* function = ::dlsym(library, name);
  if (function == nullptr) throw Error("this CUDA is too old to have {}", name);
  return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
}

}  // namespace

Nvrtc::Nvrtc(const fs::path& plugin) {
  const bool is_12 = cuda_version_of(plugin) == 12;
  const fs::path name = is_12 ? "libnvrtc.so.12" : "libnvrtc.so.13";
  const fs::path folder = nvidia_package(plugin, is_12 ? "cuda_nvrtc" : "cu13") / "lib";
  // NVRTC 13 opens a part of itself by name alone, which finds pip's only if it is loaded already.
  for (const fs::path& file : entries_of(folder)) {
    if (file.filename().string().starts_with("libnvrtc-builtins.so")) {
      ::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    }
  }
  for (const fs::path& file : {folder / name, name}) {
    library_ = ::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library_ != nullptr) return;
  }
  throw Error("{} is missing; run `python3 -m pip install {}`", name.string(),
              is_12 ? "nvidia-cuda-nvrtc-cu12" : "nvidia-cuda-nvrtc");
}

std::string Nvrtc::compile(const std::string& source, std::span<const SourceFile> headers,
                           double capability) const {
  std::vector<const char*> names{"cstdint"}, texts{"using uint32_t = unsigned;"};
  for (const SourceFile& header : headers) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  void* program = nullptr;
  call_in(library_, "nvrtcCreateProgram", &program, source.c_str(), "kernel.cu",
          static_cast<int>(names.size()), texts.data(), names.data());
  const auto read = [&](const std::string& what) {
    size_t size = 0;
    call_in(library_, ("nvrtcGet" + what + "Size").c_str(), program, &size);
    std::string bytes(size, '\0');
    call_in(library_, ("nvrtcGet" + what).c_str(), program, bytes.data());
    return bytes;
  };

  const std::string gpu = fmt::format("-arch=sm_{}", std::lround(10 * capability));
  const std::array options{gpu.c_str(), "-std=c++20", "-default-device"};
  const bool has_failed =
      call_in(library_, "nvrtcCompileProgram", program, int{options.size()}, options.data()) != 0;
  std::string result = read(has_failed ? "ProgramLog" : "CUBIN");
  call_in(library_, "nvrtcDestroyProgram", &program);
  if (has_failed) throw Error("NVRTC has failed: {}", result.c_str());
  return result;
}

CudaDriver::CudaDriver() : library_(::dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL)) {
  if (library_ == nullptr) throw Error("cannot load the driver: {}", ::dlerror());
}

template <class... Arguments>
void CudaDriver::call(const char* function, Arguments... arguments) const {
  if (const int code = call_in(library_, function, arguments...)) {
    const char* words = "an unknown error";
    call_in(library_, "cuGetErrorString", code, &words);
    throw Error("{} has failed: {}", function, words != nullptr ? words : "");
  }
}

CudaDriver::Kernel* CudaDriver::load(const std::string& code, const std::string& name) const {
  void* loaded = nullptr;
  call("cuLibraryLoadData", &loaded, code.data(), nullptr, nullptr, 0U, nullptr, nullptr, 0U);
  Kernel* kernel = nullptr;
  call("cuLibraryGetKernel", &kernel, loaded, name.c_str());
  return kernel;
}

void CudaDriver::send(Kernel* kernel, void* stream) const {
  void *context = nullptr, *function = nullptr;
  call("cuStreamGetCtx", stream, &context);
  call("cuCtxPushCurrent_v2", context);
  call("cuKernelGetFunction", &function, kernel);
  call("cuCtxPopCurrent_v2", &context);
}

void CudaDriver::launch(Kernel* kernel, const std::array<int64_t, 3>& blocks, int64_t threads,
                        void* stream, std::span<void*> arrays) const {
  std::vector<void*> arguments;
  for (void*& array : arrays) arguments.push_back(static_cast<void*>(&array));
  const auto size = [](int64_t count) { return static_cast<unsigned>(count); };
  call("cuLaunchKernel", kernel, size(blocks[0]), size(blocks[1]), size(blocks[2]), size(threads),
       1U, 1U, /*shared bytes*/ 0U, stream, arguments.data(), nullptr);
}

}  // namespace octavo
