// What a user can say about how files are read. What is empty or "auto" is worked out for each.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace octavo {

struct ReadOptions {
  std::string header = "auto";   // Whether the first line names the columns: or "yes" or "no".
  std::string separator;         // One character, "tab" or "none".
  std::string quoting = "auto";  // Or "on", "off" or "single".
  std::string encoding;
  std::optional<int64_t> skip_lines;
  bool skip_bad_rows = false;
  bool keeps_empty_rows = false;  // Such as ",,", where each row must get a prediction.
  bool caches_tokens = true;
  // Reads as version 1 did, so that its runs resume: without the formats and guesses that came
  // later.
  bool is_version_1 = false;
  std::vector<std::string> names;  // Of columns that the user or a model expects.
};

}  // namespace octavo
