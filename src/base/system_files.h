// The files in which Linux describes the machine, and the limits that a container sets on it.
#pragma once

#include <string>
#include <vector>

#include "base/folder.h"

namespace octavo {

// An absolute path of the system's, or its stand-in under $OCTAVO_SYSROOT.
fs::path system_path(const fs::path& path);

// Empty where there is nothing that can be read.
std::string system_text(const fs::path& file);

struct ControlGroup {
  fs::path folder;
  int version;  // Of cgroups: 1 or 2. They name their files differently.
};

// The groups whose limits on "cpu" or "memory" bind this process: its own, and all above it.
std::vector<ControlGroup> control_groups(const std::string& controller);

}  // namespace octavo
