// Keeps the names of a user's folders out of what is published.
#pragma once

#include "base/json.h"

namespace octavo {

// A config without the members in which transformers notes where it has read or saved something.
Json without_paths(Json config);

// The first path of a machine's own that a text has, other than one of `labels`.
std::optional<std::string> find_local_path(std::string_view text, const Names& labels);

// Whether a word of it has the form of a key to the Hub.
bool has_hub_token(std::string_view text);

}  // namespace octavo
