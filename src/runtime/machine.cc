#include "runtime/machine.h"

#include <unistd.h>

#include <fstream>

namespace octavo {

bool is_numbered(const fs::path& file, std::string_view prefix) {
  const std::string name = file.filename();
  return name.size() > prefix.size() && name.starts_with(prefix) &&
         name.find_first_not_of("0123456789", prefix.size()) == name.npos;
}

std::string machine_name() {
  char name[256] = {};
  ::gethostname(name, sizeof name - 1);
  return name;
}

std::string machine_id() { return machine_name() + system_text("/proc/sys/kernel/random/boot_id"); }

std::string instruction_set() {
  std::ifstream processors("/proc/cpuinfo");
  std::string first;
  for (std::string line; std::getline(processors, line) && !line.empty();) {
    for (const char* field : {"model", "flags", "CPU part", "Features"}) {
      if (line.starts_with(field)) first += line;
    }
  }
  return first;
}

}  // namespace octavo
