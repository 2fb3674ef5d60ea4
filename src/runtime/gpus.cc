#include "runtime/gpus.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "runtime/hardware.h"

namespace octavo {
namespace {

constexpr Gpu kGpus[] = {
    {"Tesla P100-PCIE", 6.0, 9.3e12, 18.7e12},
    {"Tesla V100-SXM2", 7.0, 15.7e12, 125e12},
    {"Tesla T4", 7.5, 8.1e12, 65e12},
    {"NVIDIA A10", 8.6, 31.2e12, 125e12},
    {"NVIDIA A10G", 8.6, 35e12, 70e12},
    {"NVIDIA A100", 8.0, 19.5e12, 312e12},
    {"NVIDIA A100 80GB PCIe", 8.0, 19.5e12, 312e12},
    {"NVIDIA L4", 8.9, 30.3e12, 121e12},
    {"NVIDIA L40S", 8.9, 91.6e12, 362e12},
    {"NVIDIA H100 PCIe", 9.0, 51e12, 756e12},
    {"NVIDIA H100 80GB HBM3", 9.0, 67e12, 989e12},
    {"NVIDIA H200", 9.0, 67e12, 989e12},
    {"NVIDIA RTX PRO 6000 Blackwell Server Edition", 12.0, 120e12, 480e12},
    {"NVIDIA RTX PRO 6000 Blackwell Workstation Edition", 12.0, 126e12, 504e12},
    {"NVIDIA GeForce RTX 3090", 8.6, 35.6e12, 71e12},
    {"NVIDIA GeForce RTX 4090", 8.9, 82.6e12, 165e12},
};

// What the compiler must be told of a GPU that is not there.
struct GpuDesign {
  std::string_view name, kind;
  int cores;
  int lanes, threads;         // Of a core.
  int shared_kib, block_kib;  // Shared memory, of a core and of a block.
  int cache_mib, memory_mib;
  int64_t gigabytes_a_second;
  double gigahertz;
};

constexpr GpuDesign kDesigns[] = {
    {"p100", "Tesla P100-PCIE", 56, 64, 2048, 64, 48, 4, 16269, 732, 1.33},
    {"t4", "Tesla T4", 40, 64, 1024, 64, 64, 4, 15095, 320, 1.59},
    {"l4", "NVIDIA L4", 58, 128, 1536, 100, 99, 48, 22700, 300, 2.04},
    {"a100", "NVIDIA A100", 108, 64, 2048, 164, 163, 40, 40339, 1555, 1.41},
    {"h100", "NVIDIA H100 80GB HBM3", 132, 128, 2048, 228, 227, 50, 81008, 3352, 1.98},
};
constexpr int kMostGpus = 8;

std::string target_config(const GpuDesign& design, double capability) {
  const int64_t version = std::llround(10 * capability);
  return fmt::format(
      R"(platform_name: "CUDA" device_description_str: "{}" dnn_version_info {{ major: 9 minor: 19 }}
      gpu_device_info {{
        cuda_compute_capability {{ major: {} minor: {} }}
        core_count: {} fpus_per_core: {} threads_per_core_limit: {} clock_rate_ghz: {}
        shared_memory_per_core: {} shared_memory_per_block_optin: {} shared_memory_per_block: 49152
        l2_cache_size: {} device_memory_size: {} memory_bandwidth: {}
        threads_per_block_limit: 1024 threads_per_warp: 32
        block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
        registers_per_core_limit: 65536 registers_per_block_limit: 65536 }})",
      design.kind, version / 10, version % 10, design.cores, design.lanes, design.threads,
      design.gigahertz, design.shared_kib << 10, design.block_kib << 10, design.cache_mib << 20,
      int64_t{design.memory_mib} << 20, design.gigabytes_a_second * 1'000'000'000);
}

}  // namespace

// A name may go on after a dash, as in "NVIDIA A100-SXM4-40GB".
const Gpu* gpu_of_kind(const std::string& kind) {
  const auto* found = std::ranges::find_if(
      kGpus, [&](const Gpu& gpu) { return (kind + '-').starts_with(std::string(gpu.kind) + '-'); });
  return found != std::end(kGpus) ? found : nullptr;
}

DType gpu_precision(std::string_view wanted, const std::string& kind,
                    std::optional<double> capability) {
  if (wanted == "bf16" && capability.value_or(8) < 8) {
    throw InputError("the {} has no bf16, which needs compute capability 8\nleave out --precision",
                     kind);
  }
  if (wanted != "auto") return precision_named(wanted);
  if (capability >= 8) return DType::kBF16;
  const bool has_tensor_cores = capability >= 7 && kind.find("GTX") == kind.npos;
  return has_tensor_cores ? DType::kF16 : DType::kF32;
}

std::optional<GpuSet> GpuSet::named(const std::string& name) {
  for (const GpuDesign& design : kDesigns) {
    for (int count = 1; count <= kMostGpus; ++count) {
      if (name != design.name && name != fmt::format("{}x{}", design.name, count)) continue;
      const Gpu* gpu = gpu_of_kind(std::string(design.kind));
      return GpuSet{gpu, count, int64_t{design.memory_mib} << 20,
                    target_config(design, gpu->capability)};
    }
  }
  return std::nullopt;
}

std::string GpuSet::names() {
  std::vector<std::string_view> names;
  for (const GpuDesign& design : kDesigns) names.push_back(design.name);
  return fmt::format("{}, or up to {} of them as in t4x2", fmt::join(names, ", "), kMostGpus);
}

}  // namespace octavo
