// What libFuzzer calls. The variable FUZZ_TARGET chooses the target.
#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <random>

#include "base/error.h"
#include "fuzz.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

namespace octavo::fuzz {
namespace {

void (*chosen)(std::string_view) = nullptr;

// Roughly, the first JSON value that starts after `from`.
std::string_view value_after(std::string_view text, size_t from) {
  text.remove_prefix(std::min(text.find_first_of(":[,", from), text.size() - 1) + 1);
  size_t size = 0;
  for (int depth = 0; size < text.size(); ++size) {
    if (text[size] == '[' || text[size] == '{') ++depth;
    if (text[size] == ']' || text[size] == '}') --depth;
    if (depth < 0 || (depth == 0 && text[size] == ',')) break;
  }
  return text.substr(0, size);
}

// Changing bytes seldom leaves JSON that parses. This changes a value for another of the text's,
// or for an awkward one.
std::string with_other_value(std::string_view text, std::minstd_rand& random) {
  constexpr std::string_view kAwkward[] = {
      "null", "true", "\"\"", "[]",  "{}",   "[[]]",       "[{}]",       "0",
      "1",    "-1",   "2",    "0.5", "1e99", "2147483647", "4294967296", "9223372036854775807"};
  const std::string_view old = value_after(text, random() % text.size());
  const std::string_view other = random() % 2 == 0 ? kAwkward[random() % std::size(kAwkward)]
                                                   : value_after(text, random() % text.size());
  return std::string(text).replace(old.data() - text.data(), old.size(), other);
}

}  // namespace

Target::Target(const char* name, void (*run)(std::string_view)) {
  const char* wanted = std::getenv("FUZZ_TARGET");
  if (wanted != nullptr && std::string_view(wanted) == name) chosen = run;
}

const fs::path& scratch() {
  static const fs::path folder = fs::temp_directory_path() / fmt::format("fuzz-{}", ::getpid());
  return folder;
}

fs::path put(const fs::path& name, std::string_view bytes) {
  fs::path path = scratch() / name;
  fs::create_directories(path.parent_path());
  File(path, O_WRONLY | O_CREAT | O_TRUNC).write(bytes);
  return path;
}

std::map<std::string, std::string_view> unpack(std::string_view input,
                                               std::span<const char* const> names) {
  std::map<std::string, std::string_view> files;
  for (const char* name : names) {
    const std::string heading = fmt::format("\n==> {}\n", name);
    const size_t at = input.find(heading);
    if (at == std::string_view::npos) continue;
    const std::string_view rest = input.substr(at + heading.size());
    files[name] = rest.substr(0, rest.find("\n==> "));
  }
  return files;
}

void require(bool holds) {
  if (!holds) std::abort();
}

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  if (chosen != nullptr) return 0;
  fmt::print(stderr, "error: FUZZ_TARGET names no target\ngive a file's name in tests/fuzz\n");
  std::exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    chosen({data, size});
  } catch (const Error& error) {
    require(*error.what() != '\0');
  }
  fs::remove_all(scratch());
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  std::minstd_rand random(seed);
  const std::string_view text(reinterpret_cast<char*>(data), size);
  if (random() % 2 == 0 || text.find("{\"") == std::string_view::npos) {
    return LLVMFuzzerMutate(data, size, room);
  }
  return with_other_value(text, random).copy(reinterpret_cast<char*>(data), room);
}

}  // namespace octavo::fuzz
