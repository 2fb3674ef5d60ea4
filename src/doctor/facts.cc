#include "doctor/facts.h"

#include <sys/utsname.h>

#include "base/strings.h"
#include "base/system.h"
#include "runtime/discovery.h"
#include "runtime/host_memory.h"

namespace octavo {
namespace {

// From a file of lines such as `model name : X` or `NAME="X"`.
std::string value_in(const fs::path& file, std::string_view key) {
  for (const std::string& line : split_at(system_text(system_path(file)), "\n")) {
    const Names parts = split_at(line, ":=\"");
    if (parts.size() > 1 && parts[0] == key) return parts[1];
  }
  return "unknown";
}

std::string steering_variables() {
  Names set;
  for (const char* name :
       {"TPU_ACCELERATOR_TYPE", "TPU_LIBRARY_PATH", "TPU_VISIBLE_CHIPS", "LIBTPU_INIT_ARGS",
        "PJRT_DEVICE", "CUDA_VISIBLE_DEVICES", "XLA_FLAGS", "XLA_PYTHON_CLIENT_MEM_FRACTION",
        "KAGGLE_KERNEL_RUN_TYPE", "COLAB_RELEASE_TAG"}) {
    if (const auto value = environment(name)) set.push_back(fmt::format("{}={}", name, *value));
  }
  return set.empty() ? "none that matter" : fmt::to_string(fmt::join(set, "\n"));
}

}  // namespace

Named<std::string> machine_facts() {
  utsname system{};
  ::uname(&system);
  const auto place = [](const std::optional<fs::path>& path) {
    return path ? path->string() : "not found";
  };
  return {{"octavo", OCTAVO_VERSION},
          {"system", fmt::format("{}, {} {}", value_in("/etc/os-release", "PRETTY_NAME"),
                                 system.sysname, system.release)},
          {"processor", fmt::format("{}, {}, {} of memory", value_in("/proc/cpuinfo", "model name"),
                                    counted(core_count(), "core"), in_bytes(host_memory().total))},
          {"found", find_tpus().words + "; " + find_gpus().words},
          {"plugins", fmt::format("tpu: {}\ncuda: {}\ncpu: {}", place(find_libtpu()),
                                  place(find_cuda_plugin()), place(find_cpu_plugin()))},
          {"variables", steering_variables()}};
}

}  // namespace octavo
