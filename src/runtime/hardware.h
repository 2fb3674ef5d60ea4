// What planning needs to know of some devices, whether they are here or not.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/json.h"
#include "graph/program.h"

namespace octavo {

struct Hardware {
  std::string platform;  // "tpu", "cuda" or "cpu".
  std::string kind;      // As the plugin names it, such as "TPU v5 lite".
  Target target;
  // Of one device, where they are known.
  std::optional<int64_t> memory;     // The bytes that programs and arrays may take.
  std::optional<double> peak_flops;  // In the target's precision.
  std::optional<double> capability;  // A GPU's compute capability.

  int hosts = 1;
  int host = 0;  // This one.
  // Whether a program spans only one host's devices, so that the hosts must sum the gradients.
  bool sums_on_hosts = false;

  // Of all hosts, which have as many each.
  int devices() const { return target.replicas * (sums_on_hosts ? hosts : 1); }
  int devices_per_host() const { return devices() / hosts; }
  // One of so many equal shares of a single host's devices.
  Hardware share(int count) const {
    Hardware part = *this;
    part.target.replicas /= count;
    return part;
  }
  // The compilers of GPUs share out the timing of kernels. So all hosts must compile the same
  // programs, one at a time, and none may find one in its cache.
  bool compiles_together() const { return platform == "cuda" && hosts > 1; }

  // What a plan may take of `memory`. The compiler's figure leaves out the programs' code, the
  // batches that are queued and the allocator's holes. For a CPU, step/host_room.cc counts those.
  std::optional<int64_t> room() const {
    if (!memory || platform == "cpu") return memory;
    return *memory - *memory / 20;
  }
  // Whether one device has room for so much, as far as is known.
  bool holds(int64_t bytes) const { return bytes <= room().value_or(bytes); }
};

// As --precision names them.
inline std::string precision_name(DType type) {
  if (type == DType::kBF16) return "bf16";
  return type == DType::kF16 ? "fp16" : "fp32";
}
inline DType precision_named(std::string_view name) {
  if (name == "bf16") return DType::kBF16;
  return name == "fp16" ? DType::kF16 : DType::kF32;
}

// The members `platform`, `devices` (of all hosts), `kind`, `kernels` and `precision`.
inline Json describe(const Hardware& hardware) {
  return {{"platform", hardware.platform},
          {"devices", hardware.devices()},
          {"kind", hardware.kind},
          {"kernels", hardware.target.kernels},
          {"precision", precision_name(hardware.target.stated_precision())}};
}

// What the compiler says that a program needs on each device, in bytes.
struct MemoryUse {
  int64_t inputs = 0;
  int64_t outputs = 0;
  int64_t donated = 0;  // Counted among both the inputs and the outputs.
  int64_t temporary = 0;

  int64_t total() const { return inputs + outputs - donated + temporary; }
};

// A plugin has run out of a device's memory, or its compiler says that a program would.
class OutOfDeviceMemory : public Error {
 public:
  using Error::Error;
};

}  // namespace octavo
