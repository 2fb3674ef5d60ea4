#include "base/cache_folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/folder.h"
#include "base/strings.h"
#include "base/system.h"

namespace octavo {
namespace {

bool is_private(const struct stat& status) {
  return status.st_uid == ::geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

bool is_private_folder(const fs::path& folder) {
  struct stat status {};
  return ::stat(folder.c_str(), &status) == 0 && is_private(status);
}

}  // namespace

std::optional<fs::path> cache_root() {
  if (const auto folder = environment("OCTAVO_CACHE")) return *folder;
  if (const auto caches = environment("XDG_CACHE_HOME")) return fs::path(*caches) / "octavo";
  if (const auto home = environment("HOME")) return fs::path(*home) / ".cache/octavo";
  return std::nullopt;
}

bool make_private_folder(const fs::path& folder) {
  if (::mkdir(folder.c_str(), 0700) != 0 && errno == ENOENT && folder.has_parent_path()) {
    make_private_folder(folder.parent_path());
    ::mkdir(folder.c_str(), 0700);
  }
  return is_private_folder(folder);
}

std::optional<fs::path> make_private_file(const fs::path& pattern) {
  std::string name = pattern;
  const int created = ::mkstemps(name.data(), std::ssize(pattern.extension().string()));
  if (created < 0) return std::nullopt;
  ::close(created);
  return name;
}

CacheFolder::CacheFolder(const char* name, std::string extension, int64_t limit)
    : extension_(std::move(extension)), limit_(limit) {
  if (const auto root = cache_root()) path_ = *root / name;
}

CacheFolder CacheFolder::of_programs() { return {"compiled", ".pjrt", int64_t{2} << 30}; }

CacheFolder CacheFolder::of_tokens() {
  const std::string given = environment("OCTAVO_TOKEN_CACHE_GB").value_or("10");
  const double gigabytes = parse_number(given).value_or(-1);
  if (gigabytes < 0 || gigabytes > 1e9) {
    throw InputError("OCTAVO_TOKEN_CACHE_GB is {}\nset it to a number, or to 0 for no cache",
                     quote(given));
  }
  return {"tokens", ".tokens", static_cast<int64_t>(gigabytes * 1e9)};
}

std::unique_ptr<File> CacheFolder::open(const std::string& key) const try {
  if (!is_private_folder(path_)) return nullptr;
  auto file =
      std::make_unique<File>(path_ / (key + extension_), O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  struct stat status {};
  if (::fstat(file->descriptor(), &status) != 0 || !is_private(status)) return nullptr;
  if (!S_ISREG(status.st_mode) || status.st_size > limit_) return nullptr;
  ::futimens(file->descriptor(), nullptr);  // The time of change stands for that of the last use.
  return file;
} catch (const Error&) {
  return nullptr;
}

bool CacheFolder::write(const std::string& key, int64_t bytes,
                        const std::function<void(File&)>& fill) const {
  if (bytes > limit_ || !make_private_folder(path_)) return false;
  // A run needs the disk more than a cache does.
  if (std::error_code unknown; std::cmp_less(fs::space(path_, unknown).available / 2, bytes)) {
    return false;
  }
  // Not an AtomicFile, which is open to other users and whose name two threads would share.
  const auto draft = make_private_file(path_ / (key + ".XXXXXX" + extension_));
  if (!draft) return false;
  try {
    File file(*draft, O_WRONLY | O_NOFOLLOW);
    fill(file);
    fs::rename(*draft, path_ / (key + extension_));
  } catch (const std::runtime_error&) {
    ::unlink(draft->c_str());
    return false;
  }
  shrink_to(limit_);
  return true;
}

std::vector<CacheFolder::Entry> CacheFolder::entries() const {
  std::vector<Entry> entries;
  for (const fs::path& path : entries_of(path_)) {
    std::error_code gone;
    const fs::file_time_type used = fs::last_write_time(path, gone);
    const auto bytes = static_cast<int64_t>(fs::file_size(path, gone));
    if (!gone && path.extension() == extension_) entries.push_back({used, bytes, path});
  }
  std::ranges::stable_sort(entries, std::greater(), &Entry::used);
  return entries;
}

void CacheFolder::shrink_to(int64_t bytes) const {
  for (const Entry& entry : entries()) {
    if ((bytes -= std::max<int64_t>(1, entry.bytes)) < 0) ::unlink(entry.path.c_str());
  }
}

}  // namespace octavo
