// Facts about this process and the machine under it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/folder.h"

namespace octavo {

// An environment variable, unless it is unset or empty.
std::optional<std::string> environment(const char* name);

// Sets an environment variable that the user has not set. Call it before any thread starts.
void default_environment(const char* name, const std::string& value);

// `path` with the home folder in place of a leading ~ or ~NAME, as a shell would have it.
std::string expand_home(const std::string& path);

// The cores' worth of time that this process's container allows, which may be more than there are.
int core_quota();
// The cores that this process may run on, or fewer if its quota is lower.
int core_count();

double peak_rss_mb();
// The bytes that this process has read and written so far, or 0 if the system does not say.
int64_t bytes_moved();
// Where plugins/ and helpers/ are: beside the program, unless the installed library has said.
fs::path home_folder();
bool set_home_folder(const char* path);

// ---- The files in which Linux describes the machine, and a container's limits on it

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
