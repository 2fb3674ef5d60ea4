#include "base/json.h"

#include "base/error.h"
#include "base/strings.h"

namespace octavo {
namespace {

std::string shown(const Json& value) {
  constexpr size_t kLongest = 200;
  return value.is_null() ? "none" : shortened(value.dump(-1, ' ', /*ensure_ascii=*/true), kLongest);
}

}  // namespace

bool is_too_deep(std::string_view json) {
  int64_t depth = 0;
  bool is_quoted = false;
  for (size_t i = 0; i < json.size() && depth <= kDeepestJson; ++i) {
    const char c = json[i];
    if (c == '\\') ++i;
    if (c == '"') is_quoted = !is_quoted;
    if (!is_quoted && (c == '[' || c == '{')) ++depth;
    if (!is_quoted && (c == ']' || c == '}')) --depth;
  }
  return depth > kDeepestJson;
}

Json parse_json(std::string_view text) {
  return Json::parse(is_too_deep(text) ? "" : text, nullptr, /*allow_exceptions=*/false);
}

Json read_json(const fs::path& path) {
  Json value = parse_json(MappedFile(path).bytes());
  if (!value.is_object()) {
    throw InputError("{} is damaged: it is not a JSON object\nfetch or save it again",
                     path.string());
  }
  return value;
}

Json read_json_or_null(const fs::path& path) try {
  return read_json(path);
} catch (const InputError&) {
  return nullptr;
}

void write_json(const fs::path& path, const Json& value) {
  write_file(path, value.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
}

std::string to_line(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::vector<Difference> differences(const Json& first, const Json& second) {
  Json all = first;
  all.update(second);
  std::vector<Difference> found;
  for (const auto& item : all.items()) {
    const Json one = first.value(item.key(), Json()), other = second.value(item.key(), Json());
    if (one != other) found.push_back({item.key(), shown(one), shown(other)});
  }
  return found;
}

}  // namespace octavo
