// What is published of a model's folder: the files that make the model, and its card. Whatever else
// lies there stays behind, and the folder is never changed.
#pragma once

#include "base/events.h"

namespace octavo {

// Every name that such a file can have, but for the shards of large weights.
Names published_names();
// Those of them by which transformers finds a model's weights.
Names weights_names();

struct Parcel {
  // Refuses a folder that is no model, or whose files name a local path that cannot be left out.
  // `base_model` is the name on the Hub of an adapter's base, and may be empty.
  Parcel(const fs::path& folder, const std::string& base_model, const Events& events);

  // By their names in the repository.
  Named<fs::path> files;
  Named<std::string> texts;  // Of those that are sent otherwise than they are stored.
  Names left_out;
};

}  // namespace octavo
