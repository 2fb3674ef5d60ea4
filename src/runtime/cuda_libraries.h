// The little that Octavo needs of NVIDIA's run-time compiler and driver. Both are opened by name,
// so that the program builds and starts without them. Private to runtime/.
#pragma once

#include <array>
#include <span>
#include <string>

#include "base/file.h"

namespace octavo {

struct SourceFile {
  const char *name, *text;
};

class Nvrtc {
 public:
  // That of the plugin's version of CUDA, among its pip packages or else the system's.
  explicit Nvrtc(const fs::path& plugin);

  // Machine code for GPUs of this compute capability.
  std::string compile(const std::string& source, std::span<const SourceFile> headers,
                      double capability) const;

 private:
  void* library_ = nullptr;
};

class CudaDriver {
 public:
  struct Kernel;

  CudaDriver();

  // For any GPU. It stays loaded.
  Kernel* load(const std::string& code, const std::string& name) const;
  // To the stream's GPU, which would otherwise get it at its first launch.
  void send(Kernel* kernel, void* stream) const;
  void launch(Kernel* kernel, const std::array<int64_t, 3>& blocks, int64_t threads, void* stream,
              std::span<void*> arrays) const;

 private:
  template <class... Arguments>
  void call(const char* function, Arguments... arguments) const;

  void* library_;
};

}  // namespace octavo
