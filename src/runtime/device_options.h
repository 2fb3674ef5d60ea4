// What a user can say about the devices. What is empty or "auto" is chosen from the machine.
#pragma once

#include <optional>
#include <string>

#include "base/file.h"

namespace octavo {

struct DeviceOptions {
  std::string platform = "auto";
  fs::path plugin;
  std::optional<int> count;  // On each host.
  int usual_cpu_count = 1;   // Without `count`.
  std::string precision = "auto";
  std::optional<bool> kernels;  // By default, wherever they can run.
  bool compile_cache = true;
  bool deterministic = false;  // A GPU alone needs to be told.
  std::optional<int> hosts;    // So many are expected. With 1, no others are looked for.
};

}  // namespace octavo
