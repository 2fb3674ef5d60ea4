// Compiles for TPUs that are not there, with the real compiler.
#pragma once

#include <memory>

#include "base/file.h"
#include "runtime/hardware.h"
#include "runtime/hlo_cost.h"
#include "runtime/memory_use.h"
#include "runtime/tpus.h"

struct PJRT_TopologyDescription;

namespace octavo {

class Plugin;

// What the compiler says of a program. It cannot be run.
struct CompiledForTpu {
  MemoryUse memory;
  HloCost cost;
  double bytes_accessed = 0;  // In a device's memory, with a loop's body counted once.

  MemoryUse memory_use() const { return memory; }
  static bool was_cached() { return false; }
};

class TpuTopology {
 public:
  TpuTopology(const fs::path& libtpu, const TpuSlice& slice, DType precision);

  const Hardware& hardware() const { return hardware_; }
  // May throw OutOfDeviceMemory.
  CompiledForTpu compile(const Program& program) const;

 private:
  const Plugin* plugin_ = nullptr;
  std::shared_ptr<PJRT_TopologyDescription> topology_;
  std::vector<int> device_ids_;
  Hardware hardware_;
};

}  // namespace octavo
