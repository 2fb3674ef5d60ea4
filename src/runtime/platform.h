// Chooses the plugin, and sets up the process for it. Private to runtime/.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "runtime/devices.h"

namespace octavo {

struct Platform {
  std::string name;  // What the plugin must call itself, or "auto" if any name will do.
  fs::path plugin;
  std::string reason;
  std::optional<int> cpu_devices;  // For the CPU plugin, the devices to split the machine into.
  std::optional<float> gpu_memory_share;
  std::optional<bool> gpu_preallocates;

  bool is_cuda() const { return name == "cuda" || plugin.filename() == "xla_cuda_plugin.so"; }
};

Platform prepare_platform(const DeviceOptions& options);

std::map<std::string, std::string> compiler_flags(std::string_view platform,
                                                  const DeviceOptions& options);

// Throws an accelerator's `error` again, with its cause if that can be found, and the way out.
[[noreturn]] void explain_failure_to_open(const DeviceOptions& options, const Error& error);

int most_cpu_devices();

// From JAX's setting, which those who share a GPU already know. Without it the plugin has its own.
std::optional<float> gpu_memory_share();
constexpr float kUsualGpuMemoryShare = 0.75;

// A TPU belongs to one process at a time. This is another that has it, such as `process 41, "python
// -m ipykernel_launcher"`.
std::optional<std::string> tpu_holder();

}  // namespace octavo
