// Reads what a program will cost from the form that the compiler has given it.
#pragma once

#include <cstdint>
#include <string_view>

namespace octavo {

// For one device and one run of the program, with a loop's body counted for each trip.
struct HloCost {
  // The TPU compiler's own estimate. It leaves out gathers, scatters, collectives and the copies
  // that run beside other work.
  int64_t cycles = 0;
  int64_t collective_bytes = 0;  // Sent, if each collective goes round a ring.
  int64_t launches = 0;          // Of a GPU's kernels.
  int64_t bytes_accessed = 0;    // Read and written, as if nothing stayed in a cache.
};

// `module` is a serialised xla.HloModuleProtoWithConfig.
HloCost tpu_cost(std::string_view module, int devices);  // Cycles and collective bytes.
HloCost gpu_cost(std::string_view module);               // Launches and bytes accessed.

}  // namespace octavo
