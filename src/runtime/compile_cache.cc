#include "runtime/compile_cache.h"

#include <openssl/sha.h>

#include <array>

#include "base/error.h"

namespace octavo {
namespace {

using Digest = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

// A file is this, then the entry's bytes.
struct EntryHeader {
  Digest checksum;
  int64_t is_refusal;
  MemoryUse memory_use;
};

template <class T>
std::string_view raw(const T& value) {
  static_assert(std::has_unique_object_representations_v<T>);
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

Digest sha256(std::string_view bytes) {
  Digest digest{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  return digest;
}

// Each part is hashed alone, so that no bytes can move from one to the next unnoticed.
Digest digest_of(std::initializer_list<std::string_view> parts) {
  std::string digests;
  for (const std::string_view part : parts) digests += raw(sha256(part));
  return sha256(digests);
}

Digest checksum_of(const std::string& key, const EntryHeader& header, std::string_view bytes) {
  return digest_of({key, raw(header.is_refusal), raw(header.memory_use), bytes});
}

}  // namespace

std::string CompileCache::key(std::string_view program, std::string_view options) const {
  return fmt::format("{:02x}", fmt::join(digest_of({context_, program, options}), ""));
}

std::optional<CompileCache::Entry> CompileCache::read(const std::string& key) const try {
  const std::unique_ptr<File> file = folder_.open(key);
  if (!file) return std::nullopt;
  EntryHeader header{};
  file->read_at(0, std::as_writable_bytes(std::span(&header, 1)));
  std::string bytes(file->size() - sizeof header, '\0');
  file->read_at(sizeof header, std::as_writable_bytes(std::span(bytes)));
  if (header.checksum != checksum_of(key, header, bytes)) return std::nullopt;
  return Entry{header.is_refusal != 0, header.memory_use, std::move(bytes)};
} catch (const Error&) {
  return std::nullopt;
}

void CompileCache::write(const std::string& key, const Entry& entry) const {
  EntryHeader header{.is_refusal = entry.is_refusal ? 1 : 0, .memory_use = entry.memory_use};
  header.checksum = checksum_of(key, header, entry.bytes);
  folder_.write(key, std::ssize(entry.bytes), [&](File& file) {
    file.write(raw(header));
    file.write(entry.bytes);
  });
}

}  // namespace octavo
