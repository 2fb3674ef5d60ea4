// `octavo cache`.
#include "base/spool_cache.h"
#include "base/strings.h"
#include "base/system.h"
#include "cli/commands.h"

namespace octavo {
namespace {

Json list_entries(const CacheFolder& folder, bool has_facts) {
  Json entries = Json::array();
  int64_t total = 0;
  for (const CacheFolder::Entry& entry : folder.entries()) {
    Json& listed =
        entries.emplace_back(Json{{"path", entry.path.string()}, {"bytes", entry.bytes}});
    total += entry.bytes;
    if (!has_facts) continue;
    const Json facts = SpoolCache::facts_of(entry.path);
    for (const char* key : {"name", "rows"}) {
      listed[key] = member<Json>(facts, key).value_or(Json());
    }
  }
  return {{"folder", folder.path().string()},
          {"bytes", total},
          {"limit", folder.limit()},
          {"entries", entries}};
}

std::string cache_in_words(std::string_view name, const Json& cache) {
  std::string words = fmt::format(
      "{}: {} of {} in {}, {}", name, in_bytes(cache.at("bytes")), in_bytes(cache.at("limit")),
      counted(std::ssize(cache.at("entries")), "file"), cache.at("folder").get<std::string>());
  for (const Json& entry : cache.at("entries")) {
    if (!member<Json>(entry, "name")) continue;
    words +=
        fmt::format("\n  {:>8}  {:>16}  {}", in_bytes(entry.at("bytes")),
                    entry.at("rows").is_number() ? counted(entry.at("rows"), "row") : "converted",
                    to_line(entry.at("name")));
  }
  return words;
}

}  // namespace

void manage_cache(bool clears, bool as_json) {
  const CacheFolder tokens = CacheFolder::of_tokens(), programs = CacheFolder::of_programs();
  if (clears) {
    for (const CacheFolder& folder : {tokens, programs}) {
      folder.shrink_to(0);
      if (!folder.entries().empty()) {
        throw Error("cannot clear {}\ncheck its permissions", folder.path().string());
      }
    }
  }
  const Json listing = {{"tokens", list_entries(tokens, true)},
                        {"programs", list_entries(programs, false)}};
  print_result(as_json ? to_line(listing)
                       : cache_in_words("tokens", listing["tokens"]) + "\n" +
                             cache_in_words("programs", listing["programs"]));
}

}  // namespace octavo
