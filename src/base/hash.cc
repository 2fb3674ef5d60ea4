#include "base/hash.h"

#include <fmt/format.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace octavo {

struct Hash::State : XXH3_state_t {};

Hash::Hash() : state_(std::make_shared<State>()) { XXH3_128bits_reset(state_.get()); }

Hash& Hash::add(std::span<const std::byte> bytes) {
  XXH3_128bits_update(state_.get(), bytes.data(), bytes.size());
  return *this;
}

Hash& Hash::add_file(const fs::path& path) {
  read_in_blocks(path, [&](std::string_view block) { add(block); });
  return *this;
}

std::string Hash::hex() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

uint64_t Hash::of(std::string_view text, uint64_t seed) {
  return XXH3_64bits_withSeed(text.data(), text.size(), seed);
}

}  // namespace octavo
