// The folder of an export. Its files are written and checked in a draft within it, and then moved
// up, the graph last. The folder itself is never replaced, so it may be a mount or a link.
#pragma once

#include "base/json.h"

namespace octavo {

// The files that an export's config lists as its own. Nothing, if it is another model's config.
std::optional<Names> exported_files(const Json& config);

class OutFolder {
 public:
  // Refuses a folder that has anything in it, unless that is an export and may be overwritten.
  OutFolder(fs::path folder, bool overwrites);
  OutFolder(const OutFolder&) = delete;
  OutFolder& operator=(const OutFolder&) = delete;
  // Without a commit, the folder is as it was.
  ~OutFolder();

  fs::path draft() const { return folder_ / "export.tmp"; }

  // Writes `config`, which gets the list of the files.
  void commit(Json config);

 private:
  fs::path folder_;
  Names earlier_;  // The files of the export that is there.
  bool is_new_;
  std::optional<File> lock_;
};

}  // namespace octavo
