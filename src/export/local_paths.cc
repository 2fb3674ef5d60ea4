#include "export/local_paths.h"

#include <algorithm>

namespace octavo {
namespace {

// A tokenizer's config may keep whatever it was loaded with, even the user's key to the Hub.
bool is_the_users_own(std::string_view key) {
  return key.ends_with("_path") || key.ends_with("_file") || key.ends_with("_dir") ||
         key == "token" || key == "use_auth_token";
}

// It begins at the home folder, or at one that this machine or a notebook's has at its root.
bool is_local_path(const std::string& word) {
  constexpr std::string_view kRoots[] = {"home", "Users", "content", "kaggle", "workspace"};
  const Names parts = split_at(word, "/");
  if (parts.size() < 2) return false;
  if (word[0] != '/') return parts[0] == "~" || parts[0] == "file:";
  std::error_code unknown;
  return std::ranges::count(kRoots, parts[0]) > 0 || fs::is_directory("/" + parts[0], unknown);
}

}  // namespace

Json without_paths(Json config) {
  if (!config.is_object()) return config;
  Json kept = Json::object();
  for (const auto& item : config.items()) {
    if (is_the_users_own(item.key()) && item.value().is_string()) continue;
    append_member(kept, item.key(), without_paths(item.value()));
  }
  return kept;
}

std::optional<std::string> find_local_path(std::string_view text, const Names& labels) {
  for (const std::string& word : split_at(text, " \t\n\"'`()[]{}<>,=|*")) {
    const auto has_it = [&](const std::string& label) { return label.find(word) != label.npos; };
    if (is_local_path(word) && std::ranges::none_of(labels, has_it)) return word;
  }
  return std::nullopt;
}

}  // namespace octavo
