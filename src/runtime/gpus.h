// NVIDIA's GPUs, with their published figures.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/array.h"

namespace octavo {

struct Gpu {
  std::string_view kind;  // As the plugin names it.
  double capability;
  // Without sparsity. That for fp32 is not TF32's, which Octavo never uses.
  double fp32_flops, narrow_flops;

  double peak_flops(DType type) const { return is_narrow(type) ? narrow_flops : fp32_flops; }
};

// Null if the kind is not known.
const Gpu* gpu_of_kind(const std::string& kind);

// For a --precision. Throws InputError if the GPU lacks it.
DType gpu_precision(std::string_view wanted, const std::string& kind,
                    std::optional<double> capability);

// Whether a GPU has the instructions of the folder cuda/.
inline bool suits_kernels(double capability, DType precision) {
  return capability >= 7.5 && is_narrow(precision);
}

// Some GPUs of one machine, as --target names them: "t4" or "t4x2".
struct GpuSet {
  static std::optional<GpuSet> named(const std::string& name);
  static std::string names();

  const Gpu* gpu;
  int count;
  int64_t memory;
  std::string description;  // An xla.GpuTargetConfigProto, as text.
};

}  // namespace octavo
