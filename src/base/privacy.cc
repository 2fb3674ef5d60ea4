#include "base/privacy.h"

#include <algorithm>

namespace octavo {
namespace {

// A tokenizer's config may keep whatever it was loaded with, even the user's key to the Hub.
bool is_the_users_own(std::string_view key) {
  return key.ends_with("_path") || key.ends_with("_file") || key.ends_with("_dir") ||
         key == "token" || key == "hf_token" || key == "use_auth_token";
}

// Of any machine, since a model is often trained on one and pushed from another.
bool is_local_path(const std::string& word) {
  if (word.size() > 3 && word.compare(1, 2, ":\\") == 0) return true;  // Of Windows.
  const Names parts = split_at(word, "/");
  return parts.size() > 1 &&
         (word[0] == '/' || parts[0] == "~" || parts[0] == ".." || parts[0] == "file:");
}

Names words_in(std::string_view text) { return split_at(text, " \t\r\n\"'`()[]{}<>,=|*"); }

}  // namespace

Json without_private_members(Json config) {
  if (!config.is_object()) return config;
  Json kept = Json::object();
  for (const auto& item : config.items()) {
    if (is_the_users_own(item.key()) && item.value().is_string()) continue;
    append_member(kept, item.key(), without_private_members(item.value()));
  }
  return kept;
}

bool has_hub_token(std::string_view text) {
  return std::ranges::any_of(words_in(text), [](const std::string& word) {
    return word.starts_with("hf_") && word.size() > 30 && word.find('_', 3) == word.npos;
  });
}

std::optional<std::string> find_local_path(std::string_view text, const Names& labels) {
  for (const std::string& word : words_in(text)) {
    const auto has_it = [&](const std::string& label) { return label.find(word) != label.npos; };
    if (is_local_path(word) && std::ranges::none_of(labels, has_it)) return word;
  }
  return std::nullopt;
}

}  // namespace octavo
