#include "runtime/discovery.h"

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/python.h"
#include "base/strings.h"
#include "base/system.h"
#include "runtime/machine.h"
#include "runtime/tpus.h"

namespace octavo {
namespace {

constexpr int kGoogle = 0x1ae0, kNvidia = 0x10de;
constexpr int kDisplayClass = 0x03;
// TPUs for which tpus.cc has no figures. They run all the same.
constexpr std::pair<int, std::string_view> kOtherTpus[] = {
    {0x56, "v4 lite"}, {0x83, "tpu8i"}, {0x7c, "tpu8t"}};

long pci_number(const fs::path& device, const char* name) {
  return std::strtol(system_text(device / name).c_str(), nullptr, 16);
}

std::vector<fs::path> pci_devices(int vendor) {
  std::vector<fs::path> devices = entries_of(system_path("/sys/bus/pci/devices"));
  std::erase_if(devices, [&](const fs::path& at) { return pci_number(at, "vendor") != vendor; });
  return devices;
}

bool is_file(const fs::path& path) {
  std::error_code unreadable;
  return fs::is_regular_file(path, unreadable);
}

// By their device files. A container's PCI bus lists GPUs that it was not given, and a sandbox's
// lists none.
int gpus_given() {
  const std::vector<fs::path> files = entries_of(system_path("/dev"));
  const auto count = std::ranges::count_if(
      files, [](const fs::path& file) { return is_numbered(file, "nvidia"); });
  const bool has_one_in_wsl = std::ranges::count(files, system_path("/dev/dxg")) > 0 &&
                              is_file(system_path("/usr/lib/wsl/lib/libcuda.so.1"));
  return count == 0 && has_one_in_wsl ? 1 : static_cast<int>(count);
}

// CUDA reads the list as far as the first entry that names no GPU.
int gpus_visible(std::string_view list, int given) {
  int count = 0;
  for (const std::string& entry : split_at(list, ",")) {
    const double index = parse_number(entry).value_or(-1);
    const bool is_uuid = entry.starts_with("GPU-") || entry.starts_with("MIG-");
    if (!is_uuid && (index < 0 || index >= given)) break;
    ++count;
  }
  return std::min(count, given);
}

// Python is asked, since only it knows all the places where pip may have put a package.
std::vector<std::string> python_folders() try {
  std::string lines;
  run_python({"-c", R"(import sys; print(*sys.path, sep="\n"))"},
             [&](std::string_view block) { lines += block; });
  return split_at(lines, "\n");
} catch (const InputError&) {  // There may be no Python.
  return {};
}

std::optional<fs::path> find_in(const std::vector<std::string>& folders, const fs::path& file) {
  for (const std::string& folder : folders) {
    if (is_file(folder / file)) return folder / file;
  }
  return std::nullopt;
}

}  // namespace

Finding find_tpus() {
  int count = 0;
  std::vector<std::string_view> names;  // A v2 and a v3 look alike.
  for (const fs::path& device : pci_devices(kGoogle)) {
    std::vector<std::string_view> matches;
    for (const Tpu& tpu : known_tpus()) {
      if (tpu.pci_device == pci_number(device, "device")) matches.push_back(tpu.name);
    }
    for (const auto& [id, name] : kOtherTpus) {
      if (id == pci_number(device, "device")) matches.push_back(name);
    }
    if (matches.empty()) continue;
    names = matches;
    ++count;
  }
  if (count == 0) return {0, "no TPU"};
  return {count, fmt::format("{} ({})", counted(count, "TPU chip"), fmt::join(names, " or "))};
}

Finding find_gpus() {
  const int given = gpus_given();
  if (given == 0) {
    const auto listed = std::ranges::count_if(pci_devices(kNvidia), [](const fs::path& device) {
      return pci_number(device, "class") >> 16 == kDisplayClass;
    });
    if (listed == 0) return {0, "no NVIDIA GPU"};
    return {0, counted(listed, "NVIDIA GPU") +
                   " on the PCI bus but none in /dev (no driver, or not given to this container)"};
  }
  const char* list = std::getenv("CUDA_VISIBLE_DEVICES");  // Empty is not the same as unset.
  const int visible = list != nullptr ? gpus_visible(list, given) : given;
  const std::string words = counted(given, "NVIDIA GPU");
  if (visible == given) return {given, words};
  return {visible, fmt::format("{} (CUDA_VISIBLE_DEVICES leaves {})", words, visible)};
}

std::optional<fs::path> find_cpu_plugin() {
  if (auto own = find_in({home_folder() / "plugins"}, kCpuPlugin)) return own;
  // pip has usually put it beside Octavo's own package, which spares starting Python.
  const fs::path packaged = fs::path("xla_plugins/xla_cpu_pjrt") / kCpuPlugin;
  if (auto beside = find_in({home_folder().parent_path()}, packaged)) return beside;
  return find_in(python_folders(), packaged);
}

std::optional<fs::path> find_libtpu() {
  if (const auto named = environment("TPU_LIBRARY_PATH")) {
    if (is_file(*named)) return *named;
    throw InputError(
        "TPU_LIBRARY_PATH is {}, which is not a file\nunset it, or set it to libtpu.so", *named);
  }
  if (auto packaged = find_in(python_folders(), "libtpu/libtpu.so")) return packaged;
  std::vector<std::string> folders = split_at(environment("LD_LIBRARY_PATH").value_or(""), ":");
  for (const char* folder : {"/usr/local/lib", "/usr/lib/x86_64-linux-gnu", "/lib", "/usr/lib"}) {
    folders.push_back(system_path(folder));
  }
  folders.push_back(home_folder() / "plugins");
  return find_in(folders, "libtpu.so");
}

int cuda_version_of(const fs::path& plugin) {
  const fs::path folder = plugin.parent_path().filename();
  if (folder == "xla_cuda12") return 12;
  return folder == "xla_cuda13" ? 13 : 0;
}

fs::path nvidia_package(const fs::path& plugin, std::string_view name) {
  return plugin.parent_path().parent_path().parent_path() / "nvidia" / name;
}

std::optional<fs::path> find_cuda_plugin() {
  const std::vector<std::string> folders = python_folders();
  for (const int version : {13, 12}) {
    const std::string file = fmt::format("jax_plugins/xla_cuda{}/xla_cuda_plugin.so", version);
    if (auto plugin = find_in(folders, file)) return plugin;
  }
  return std::nullopt;
}

}  // namespace octavo
