// The checksums in an export's config.json, which tell what Octavo wrote from what came later.
#pragma once

#include "models/pretrained.h"

namespace octavo {

constexpr const char* kCardFile = "README.md";

// Writes `config` into `folder`, with a checksum of itself and of each file that is there.
void seal_export(const fs::path& folder, Json config);

// Puts the checksum of its adapter, which lies elsewhere, into a model's config.
void record_adapter(Json& config, const fs::path& adapter);

class ExportRecord {
 public:
  // A folder that is no export of Octavo's has an empty one.
  explicit ExportRecord(const fs::path& folder);

  int64_t step() const;  // Or 0.
  // An export of version 1 has a checksum of its weights alone.
  bool covers_all() const { return ours_.contains("files"); }
  bool lists(const std::string& name) const;
  // Whether `file` has the bytes that Octavo wrote under that name.
  bool vouches_for(const fs::path& file, const std::string& name) const;
  bool vouches_for(const fs::path& file) const { return vouches_for(file, file.filename()); }
  bool has_adapter() const { return ours_.contains("adapter"); }
  bool is_its_adapter(const fs::path& folder) const;

 private:
  Json ours_;
};

// A sentence, if the model is an export whose weights or tokenizer are not as they were written.
std::optional<std::string> change_since_export(const Pretrained& model);

}  // namespace octavo
