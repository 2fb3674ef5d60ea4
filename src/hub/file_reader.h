// Takes a binary file apart, trusting none of the sizes and offsets in it.
#pragma once

#include <bit>
#include <cstdint>
#include <string>

#include "base/error.h"
#include "base/file.h"

namespace octavo {

static_assert(std::endian::native == std::endian::little, "as every format of weights is");

// For sizes that a file gave: a negative one, or an overflow, is Damage.
inline int64_t checked_product(int64_t a, int64_t b) {
  int64_t product = 0;
  if (a < 0 || b < 0 || __builtin_mul_overflow(a, b, &product)) {
    throw Damage("it gives a size that is impossible");
  }
  return product;
}

// A cursor in a range of a file's bytes. Any step outside the range is Damage.
class FileReader {
 public:
  explicit FileReader(const File& file) : file_(&file), end_(static_cast<int64_t>(file.size())) {}

  const File& file() const { return *file_; }
  int64_t left() const { return end_ - position_; }

  // Moves past `count` bytes, and returns them, still unread, as a range of their own.
  FileReader take(int64_t count) {
    if (count < 0 || count > left()) throw Damage("it is cut short, or a size in it is wrong");
    FileReader taken = *this;
    taken.end_ = position_ += count;
    return taken;
  }
  void skip(int64_t count) { take(count); }

  // What is left after `count` more bytes. This cursor stays where it is.
  FileReader from(int64_t count) const {
    FileReader rest = *this;
    rest.skip(count);
    return rest;
  }

  template <class T>
  void read(std::span<T> values) {
    file_->read_at(take(values.size_bytes()).position_, std::as_writable_bytes(values));
  }

  template <class T>
  T number() {
    T value{};
    read(std::span<T>(&value, 1));
    return value;
  }

  std::string text(int64_t size) {
    FileReader range = take(size);  // First, so that a false size allocates nothing.
    std::string bytes(size, '\0');
    range.read(std::span(bytes));
    return bytes;
  }

  bool starts_with(std::string_view bytes) const {
    return left() >= std::ssize(bytes) && from(0).text(std::ssize(bytes)) == bytes;
  }

 private:
  const File* file_;
  int64_t position_ = 0;
  int64_t end_;
};

}  // namespace octavo
