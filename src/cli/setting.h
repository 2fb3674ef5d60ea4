// A command line as a list that can be rewritten before it is parsed.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "base/strings.h"

namespace octavo {

// A flag with its first value, or else a word that follows no flag directly.
struct Setting {
  std::string
      name;  // Without its leading dashes, and with dashes for underscores. A word has none.
  std::optional<std::string> value;
  std::string origin;  // For messages: "--num_train_epochs", or "epochs in job.yaml".
};
using Settings = std::vector<Setting>;

inline std::string dashed(std::string name) {
  std::ranges::replace(name, '_', '-');
  return name;
}

// The truth that a word such as "True" or "no" spells, if any.
inline std::optional<bool> parse_truth(std::string_view word) {
  const std::string lower = ascii_lower(word);
  if (lower == "true" || lower == "yes" || lower == "on") return true;
  if (lower == "false" || lower == "no" || lower == "off") return false;
  return std::nullopt;
}

}  // namespace octavo
