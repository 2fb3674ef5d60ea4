// Folders of files that can be made again. What is in them is trusted, and may be users' text, so
// they are private to the user. No fault of the disk is an error: an entry is then just absent.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/file.h"

namespace octavo {

// $OCTAVO_CACHE, else octavo/ in the user's cache. Nothing for a process without a home.
std::optional<fs::path> cache_root();

// With any parents that it lacks. False if it cannot be made, or others may write in it.
bool make_private_folder(const fs::path& folder);

// A new and empty file that only the user may open. The six characters before the extension of
// `pattern` are replaced.
std::optional<fs::path> make_private_file(const fs::path& pattern);

// Threads and processes may share one.
class CacheFolder {
 public:
  struct Entry {
    fs::file_time_type used;
    int64_t bytes;
    fs::path path;
  };

  static CacheFolder of_programs();
  static CacheFolder of_tokens();

  const fs::path& path() const { return path_; }  // Empty without a root.
  int64_t limit() const { return limit_; }

  // Null unless the entry is there, and the user's own. It counts as a use.
  std::unique_ptr<File> open(const std::string& key) const;
  // Has `fill` write an entry of about so many bytes, and drops those used longest ago to keep the
  // limit. Returns whether it is stored.
  bool write(const std::string& key, int64_t bytes, const std::function<void(File&)>& fill) const;

  // The last used first.
  std::vector<Entry> entries() const;
  void shrink_to(int64_t bytes) const;

 private:
  CacheFolder(const char* name, std::string extension, int64_t limit);

  fs::path path_;
  std::string extension_;
  int64_t limit_;
};

}  // namespace octavo
