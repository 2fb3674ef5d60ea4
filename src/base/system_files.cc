#include "base/system_files.h"

#include <algorithm>
#include <fstream>
#include <sstream>

#include "base/strings.h"
#include "base/system.h"

namespace octavo {

fs::path system_path(const fs::path& path) {
  return environment("OCTAVO_SYSROOT").value_or("/") / path.relative_path();
}

std::string system_text(const fs::path& file) {
  std::ostringstream text;
  text << std::ifstream(file).rdbuf();
  return text.str();
}

std::vector<ControlGroup> control_groups(const std::string& controller) {
  const fs::path mounts = system_path("/sys/fs/cgroup");
  std::vector<ControlGroup> groups;
  // The lines are "0::/group" in the second version, and "4:cpu,cpuacct:/group" in the first.
  for (const std::string& line : split_at(system_text(system_path("/proc/self/cgroup")), "\n")) {
    const size_t end = line.find(":/");
    const int version = line.starts_with("0::") ? 2 : 1;
    if (version == 1 && std::ranges::count(split_at(line.substr(0, end), ":,"), controller) == 0) {
      continue;
    }
    for (auto group = fs::path(line.substr(end + 1)).relative_path();;
         group = group.parent_path()) {
      groups.push_back({(version == 1 ? mounts / controller : mounts) / group, version});
      if (group.empty()) break;
    }
  }
  return groups;
}

}  // namespace octavo
