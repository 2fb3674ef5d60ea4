// Keeps a user's folders and key to the Hub out of the models that Octavo writes or uploads.
#pragma once

#include "base/json.h"
#include "base/strings.h"

namespace octavo {

// A config without the members in which transformers notes a path or a key that it was given.
Json without_private_members(Json config);

// The first path of a machine's own that a text has, other than one of `labels`.
std::optional<std::string> find_local_path(std::string_view text, const Names& labels);

// Whether a word of it has the form of a key to the Hub.
bool has_hub_token(std::string_view text);

}  // namespace octavo
