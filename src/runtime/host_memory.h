// The host's memory, within the limits of this process's control groups.
#pragma once

#include <cstdint>

namespace octavo {

struct HostMemory {
  int64_t total = 0;
  int64_t available = 0;  // What more this process could take now. Cached files give way.
};

HostMemory host_memory();

}  // namespace octavo
