#include "hub/client.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <thread>

#include "base/strings.h"
#include "base/system.h"

namespace octavo {

namespace {

fs::path path_from(const char* variable, const fs::path& otherwise) {
  return expand_home(environment(variable).value_or(otherwise));
}

bool is_set(const char* variable) {
  const std::string value = ascii_lower(environment(variable).value_or(""));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

std::string find_token(const fs::path& hub_home) {
  for (const char* name : {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}) {
    if (const auto token = environment(name)) return std::string(trim(*token));
  }
  const fs::path file = path_from("HF_TOKEN_PATH", hub_home / "token");
  if (::access(file.c_str(), R_OK) != 0) return "";
  return std::string(trim(MappedFile(file).bytes()));
}

}  // namespace

HubSettings HubSettings::from_environment() {
  const fs::path user_cache = path_from("XDG_CACHE_HOME", "~/.cache");
  const fs::path hub_home = path_from("HF_HOME", user_cache / "huggingface");
  std::string endpoint = environment("HF_ENDPOINT").value_or("https://huggingface.co");
  while (endpoint.ends_with('/')) endpoint.pop_back();
  const auto stall = parse_number(environment("HF_HUB_DOWNLOAD_TIMEOUT").value_or(""));
  return {.address = endpoint,
          .endpoint = without_password(endpoint),
          .token = find_token(hub_home),
          .cache = path_from("HF_HUB_CACHE", path_from("HUGGINGFACE_HUB_CACHE", hub_home / "hub")),
          .offline = is_set("HF_HUB_OFFLINE") || is_set("TRANSFORMERS_OFFLINE"),
          .stall_seconds = static_cast<long>(std::clamp(stall.value_or(30), 1.0, 3600.0))};
}

namespace {

constexpr size_t kSha256Digits = 64;

// The Hub's own header reads as in "resolvers";r=0;t=55: no request remains for 55 seconds.
double seconds_to_wait(const HttpResponse& response) {
  const Names parts = split_at(response.header("ratelimit").value_or(""), ";,=");
  const std::array<std::string, 3> spent{"r", "0", "t"};
  const auto seconds =
      std::default_searcher(spent.begin(), spent.end())(parts.begin(), parts.end()).second;
  if (response.status == 429 && seconds != parts.end()) {
    return parse_number(*seconds).value_or(0) + 1;  // It may have been rounded down.
  }
  return parse_number(response.header("retry-after").value_or("")).value_or(0);
}

void require_success(const HttpResponse& response) {
  if (response.status < 400) return;
  const bool may_pass = response.status == 408 || response.status == 429 || response.status >= 500;
  throw NetworkError(fmt::format("the server answered {}", response.status), may_pass,
                     seconds_to_wait(response));
}

RemoteFile describe(const std::string& name, const HttpResponse& response) {
  // A large file is a redirect to a store, and the Hub's own headers describe what is behind it.
  std::string tag = response.header("x-linked-etag").value_or(response.header("etag").value_or(""));
  if (tag.starts_with("W/")) tag.erase(0, 2);
  std::erase(tag, '"');
  auto size = response.header("x-linked-size");
  if (!size && response.redirect.empty()) size = response.header("content-length");

  RemoteFile file{.name = name,
                  .commit = response.header("x-repo-commit").value_or(""),
                  .checksum = tag,
                  .size = static_cast<int64_t>(parse_number(size.value_or("")).value_or(0))};
  if (!is_hex_id(file.commit) || !is_hex_id(file.checksum)) {
    throw NetworkError("the answer has no commit or checksum, so it is not from a model hub",
                       /*may_pass=*/false);
  }
  return file;
}

bool is_intact(const RemoteFile& file, const fs::path& path) {
  const auto checksum = file.checksum.size() == kSha256Digits ? sha256_of_file : git_id_of_file;
  return checksum(path) == file.checksum;
}

}  // namespace

bool is_hex_id(std::string_view text) {
  return (text.size() == 40 || text.size() == kSha256Digits) &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

HubAnswer HubClient::look_up(const std::string& revision, const std::string& name,
                             int attempts) const {
  events_.begin(Phase::kAskingHub, name, settings_.endpoint);
  HttpRequest head = request(revision, name);
  // With one attempt the caller has a cached copy to turn to, and should not be kept waiting.
  if (attempts == 1) head.stall_seconds = std::min(head.stall_seconds, 10L);
  for (int failures = 1;; ++failures) {
    try {
      const HttpResponse response = http_head(head);
      const bool is_refused = response.status == 401 || response.status == 403;
      // A refusal of a file in a known commit says nothing about whether the file exists.
      if (response.status == 404 || (is_refused && !is_hex_id(revision))) {
        return {.is_surely_absent = response.header("x-error-code") == "EntryNotFound"};
      }
      require_success(response);
      return {.file = describe(name, response)};
    } catch (const NetworkError& error) {
      wait_to_retry(error, failures, attempts);
    }
  }
}

void HubClient::download(const RemoteFile& file, const fs::path& partial) const {
  events_.begin(Phase::kDownloading, file.name, settings_.endpoint);
  File out(partial, O_WRONLY | O_CREAT | O_APPEND);
  size_t furthest = out.size();
  for (int failures = 1;; ++failures) {
    try {
      if (file.size == 0 || static_cast<int64_t>(out.size()) < file.size) fetch_rest(file, out);
      out.sync();
      if (is_intact(file, partial)) return;
      furthest = std::max(furthest, out.size());
      out.truncate();
      throw NetworkError("what arrived does not match its checksum", /*may_pass=*/true);
    } catch (const NetworkError& error) {
      if (out.size() > furthest) failures = 1;  // A poor connection that makes progress goes on.
      furthest = std::max(furthest, out.size());
      wait_to_retry(error, failures, kAttempts);
    }
  }
}

HttpRequest HubClient::request(const std::string& revision, const std::string& name) const {
  return {.url = fmt::format("{}/{}/resolve/{}/{}", settings_.address, repository_, revision, name),
          .token = settings_.token,
          .stall_seconds = settings_.stall_seconds};
}

void HubClient::fetch_rest(const RemoteFile& file, File& partial) const {
  constexpr long kPartialContent = 206, kRangeNotSatisfiable = 416;
  HttpRequest get = request(file.commit, file.name);
  get.from_byte = static_cast<int64_t>(partial.size());
  bool is_first = true;
  const HttpResponse response =
      http_get(get, [&](const HttpResponse& head, std::string_view bytes) {
        // A server that ignores the range sends the whole file again.
        if (std::exchange(is_first, false) && head.status != kPartialContent) partial.truncate();
        partial.write(bytes);
        events_.emit(event::Download{file.name, static_cast<int64_t>(partial.size()), file.size});
      });
  if (response.status != kRangeNotSatisfiable) require_success(response);
}

void HubClient::wait_to_retry(const NetworkError& error, int failures, int attempts) const {
  if (!error.may_pass() || failures >= attempts) throw error;
  constexpr double kLongestWait = 120;
  const double seconds =
      std::clamp(error.retry_seconds(), std::ldexp(0.25, failures), kLongestWait);
  events_.note(
      fmt::format("{}: {}; trying again in {} s", settings_.endpoint, error.what(), seconds));
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

}  // namespace octavo
