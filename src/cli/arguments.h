// What a user typed, turned into the flags that a command declares.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/strings.h"

namespace CLI {
class App;
}

namespace octavo {

// ---- A command line, as a list that can be rewritten before it is parsed

// A flag with its first value, or else a word that follows no flag directly.
struct Argument {
  std::string
      name;  // Without its leading dashes, and with dashes for underscores. A word has none.
  std::optional<std::string> value;
  std::string origin;  // For messages: "--num_train_epochs", or "epochs in job.yaml".
};
using Arguments = std::vector<Argument>;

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

// Adds the arguments of --config, which those typed override, and translates Trainer's arguments,
// adding to `notes` those that are ignored. An unknown flag is refused, with the nearest known one.
Arguments resolve_arguments(const CLI::App& command, std::span<const std::string> words,
                            std::vector<std::string>& notes);

std::vector<std::string> to_words(const Arguments& arguments);

// "did you mean X?" and a line break, if one of `names` is much like `typed`. X has `prefix`.
std::string suggestion(std::string_view typed, const std::vector<std::string>& names,
                       std::string_view prefix = "");

// The file of --config: one JSON object, or one YAML mapping, from flags' names to their
// values.
// A list gives an argument for each item, and null or an empty list gives none.
Arguments read_config(const fs::path& path);

// ---- The arguments of transformers' Trainer and of its example scripts
// Each is mapped, ignored with a note, or refused with what to do instead.

// With Octavo's name, where only the name differs.
Argument renamed(Argument argument);

// Whether `argument` decides, under another name, what `other` would.
bool displaces(const Argument& argument, const Argument& other);

// Takes out the others. `declares` tells whether the command has a flag.
Arguments translate_trainer(Arguments arguments, const std::function<bool(std::string)>& declares,
                            std::vector<std::string>& notes);

// All of them, as Trainer spells them.
std::vector<std::string> trainer_names();

}  // namespace octavo
