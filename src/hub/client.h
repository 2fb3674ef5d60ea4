// Talks to the Hub about one repository: what a file is, and its verified bytes.
#pragma once

#include <string>

#include "base/events.h"
#include "base/file.h"
#include "hub/http.h"

namespace octavo {

// Where the Hub and its cache are, read from the variables that huggingface_hub reads.
struct HubSettings {
  std::string address;   // For requests alone, since it may hold a password.
  std::string endpoint;  // The same, as messages show it.
  std::string token;
  fs::path cache;
  bool offline = false;
  long stall_seconds = 0;  // A download that is silent for so long is started again.

  static HubSettings from_environment();
};

struct RemoteFile {
  std::string name;
  std::string commit;
  std::string checksum;  // SHA-256 for a large file, else git's id. It also names the cached blob.
  int64_t size = 0;      // 0 if the Hub does not say.
};

struct HubAnswer {
  std::optional<RemoteFile> file;  // Nothing, if it is absent or not shown to this user.
  bool is_surely_absent = false;   // The Hub says so itself. A proxy's 404 may pass.
};

// Failures that may pass are retried. What is left of them is thrown as a NetworkError.
class HubClient {
 public:
  static constexpr int kAttempts = 5;

  HubClient(HubSettings settings, std::string repository, const Events& events)
      : settings_(std::move(settings)), repository_(std::move(repository)), events_(events) {}

  HubAnswer look_up(const std::string& revision, const std::string& name,
                    int attempts = kAttempts) const;

  // Completes `partial`, which may hold the start of the file from an earlier try.
  void download(const RemoteFile& file, const fs::path& partial) const;

 private:
  HttpRequest request(const std::string& revision, const std::string& name) const;
  void fetch_rest(const RemoteFile& file, File& partial) const;
  void wait_to_retry(const NetworkError& error, int failures, int attempts) const;

  HubSettings settings_;
  std::string repository_;
  const Events& events_;
};

// Whether `text` is a commit or a checksum, and so is safe as a file's name.
bool is_hex_id(std::string_view text);

// The two checksums by which the Hub names files, in lower-case hexadecimal. A file is read in
// blocks, so its size does not count towards the program's memory.
std::string sha256_of_file(const fs::path& path);
std::string git_id_of_file(const fs::path& path);

}  // namespace octavo
