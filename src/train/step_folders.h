// Folders named step-N, as checkpoints and kept models are.
#pragma once

#include <algorithm>
#include <map>

#include "base/folder.h"
#include "base/strings.h"

namespace octavo {

inline fs::path step_folder(const fs::path& parent, int64_t step) {
  return parent / ("step-" + std::to_string(step));
}

// By their steps.
inline std::map<int64_t, fs::path> step_folders(const fs::path& parent) {
  std::map<int64_t, fs::path> folders;
  for (const fs::path& path : entries_of(parent)) {
    const std::string name = path.filename();
    const double number = parse_number(name.substr(name.find('-') + 1)).value_or(0);
    const auto step = static_cast<int64_t>(std::clamp(number, 0.0, 1e18));
    if (path == step_folder(parent, step)) folders[step] = path;
  }
  return folders;
}

}  // namespace octavo
