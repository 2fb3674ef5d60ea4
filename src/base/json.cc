#include "base/json.h"

#include "base/error.h"

namespace octavo {

Json read_json(const fs::path& path) {
  Json value = Json::parse(MappedFile(path).bytes(), nullptr, /*allow_exceptions=*/false);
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

}  // namespace octavo
