// XXH3 with 128 bits, as `xxh128sum` prints it. It notices damage and change, and not forgery.
#pragma once

#include <span>
#include <string>

#include "base/file.h"

namespace octavo {

class Hash {
 public:
  Hash();

  Hash& add(std::span<const std::byte> bytes);
  Hash& add(std::string_view text) { return add(std::as_bytes(std::span(text))); }
  Hash& add_file(const fs::path& path);

  std::string hex() const;

  // With 64 bits, for tables.
  static uint64_t of(std::string_view text, uint64_t seed = 0);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace octavo
