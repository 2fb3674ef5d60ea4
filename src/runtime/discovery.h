// Looks for accelerators and for their plugins, without loading any.
#pragma once

#include <optional>
#include <string>

#include "base/file.h"

namespace octavo {

constexpr std::string_view kCpuPlugin = "xla_cpu_pjrt.so";

struct Finding {
  int count = 0;      // The chips that this process could use.
  std::string words;  // Such as "8 TPU chips (v5e)" or "no NVIDIA GPU".
};

Finding find_tpus();
Finding find_gpus();

// $TPU_LIBRARY_PATH, else the pip package, else the loader's path, else plugins/ by the program.
std::optional<fs::path> find_libtpu();
std::optional<fs::path> find_cpu_plugin();

// JAX's, from the Python environment.
std::optional<fs::path> find_cuda_plugin();

// 12 or 13 for a CUDA plugin where pip puts it, and otherwise 0.
int cuda_version_of(const fs::path& plugin);
// The folder of one of NVIDIA's pip packages beside that plugin. It may not be there.
fs::path nvidia_package(const fs::path& plugin, std::string_view name);

}  // namespace octavo
