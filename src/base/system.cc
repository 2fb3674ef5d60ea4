#include "base/system.h"

#include <pwd.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "base/strings.h"

namespace octavo {
namespace {

const char* installed_home = nullptr;

}  // namespace

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

void default_environment(const char* name, const std::string& value) {
  ::setenv(name, value.c_str(), /*overwrite=*/0);
}

std::string expand_home(const std::string& path) {
  if (!path.starts_with('~')) return path;
  const size_t end = std::min(path.find('/'), path.size());
  if (const auto home = environment("HOME"); home && end == 1) return *home + path.substr(end);
  const passwd* user =
      end == 1 ? ::getpwuid(::getuid()) : ::getpwnam(path.substr(1, end - 1).c_str());
  return user != nullptr ? user->pw_dir + path.substr(end) : path;
}

// More threads than that take turns, and each in its turn keeps the others waiting.
int core_quota() {
  double cores = CPU_SETSIZE;
  for (const auto& [folder, version] : control_groups("cpu")) {
    std::istringstream words(version == 2 ? system_text(folder / "cpu.max")
                                          : system_text(folder / "cpu.cfs_quota_us") + " " +
                                                system_text(folder / "cpu.cfs_period_us"));
    double quota = 0, period = 0;  // Without a limit, the quota is "max" or -1.
    if (words >> quota >> period && quota > 0) cores = std::min(cores, std::ceil(quota / period));
  }
  return static_cast<int>(cores);
}

int core_count() {
  static const int quota = core_quota();
  cpu_set_t cores;
  if (::sched_getaffinity(0, sizeof cores, &cores) != 0) return 1;
  return std::min(quota, CPU_COUNT(&cores));
}

// getrusage would give the parent's peak, such as a notebook's, if that was higher.
double peak_rss_mb() {
  std::ifstream status("/proc/self/status");
  double kilobytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kilobytes;
  }
  return kilobytes / 1024;
}

int64_t bytes_moved() {
  std::ifstream counts("/proc/self/io");
  std::string name;
  int64_t read = 0, written = 0;
  counts >> name >> read >> name >> written;
  return read + written;
}

fs::path home_folder() {
  return installed_home != nullptr ? installed_home
                                   : fs::read_symlink("/proc/self/exe").parent_path();
}

bool set_home_folder(const char* path) {
  if (std::error_code absent; fs::is_directory(path, absent)) installed_home = path;
  return installed_home != nullptr;
}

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
