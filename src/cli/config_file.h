// The file of --config: one JSON object, or one YAML mapping, from flags' names to their values.
#pragma once

#include "base/file.h"
#include "cli/setting.h"

namespace octavo {

// A list gives a setting for each item, and null or an empty list gives none.
Settings read_config(const fs::path& path);

}  // namespace octavo
