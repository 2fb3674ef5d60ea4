// What a user can say about the devices. What is empty or "auto" is chosen from the machine.
#pragma once

#include <optional>
#include <string>

#include "base/file.h"

namespace octavo {

struct DeviceOptions {
  std::string platform = "auto";
  fs::path plugin;
  std::optional<int> count;
  std::string precision = "auto";
  bool kernels = true;
  bool compile_cache = true;
  bool deterministic = false;  // A GPU alone needs to be told.
};

}  // namespace octavo
