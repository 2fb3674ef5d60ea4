// What sentence-transformers puts after an encoder, as the files beside a model's config list it.
#pragma once

#include "models/pretrained.h"

namespace octavo {

constexpr const char* kSentenceModulesFile = "modules.json";

// The defaults are for an encoder that has no such files.
struct SentenceModules {
  Pooling pooling = Pooling::kMean;
  bool normalises = true;
  std::optional<int64_t> max_length;

  // All that `read` looks at, in the usual layout.
  static Names files();

  // Refuses, by name, a module or a setting that would give other embeddings than Octavo's.
  static SentenceModules read(const Pretrained& model);

  // In the layout of version 2, which later ones read too. It needs a `max_length`.
  void write(const fs::path& folder, int64_t width) const;
};

}  // namespace octavo
