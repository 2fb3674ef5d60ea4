// A data file's bytes, which can be read any number of times, and are unpacked as they are read.
#pragma once

#include <memory>
#include <string>

#include "table/conversion.h"

namespace octavo {

struct Input {
  // "-" is standard input. It, or any pipe, is first copied to its end.
  explicit Input(const fs::path& given);

  // In lower case, and that of "train.TSV.gz" is ".tsv".
  std::string extension() const;

  fs::path path;
  Spool stored;
  std::optional<Conversion> conversion;  // `stored` is then what Python has made of it.
};

// Reads gzip and zstd, by their signatures. Anything else is passed on as it is.
class Unpacker {
 public:
  // `input` must outlive this object.
  explicit Unpacker(const Input& input);
  ~Unpacker();

  // The next block, which lasts until the next call. It is empty at the end.
  std::string_view next();
  // The stored bytes that have been read.
  size_t position() const { return input_.stored.byte_count() - rest_.size(); }

  // "gzip", "zstd" or nothing.
  std::string_view compression() const;

  class Codec;

 private:
  const Input& input_;
  std::string_view rest_;
  size_t released_ = 0;
  std::unique_ptr<Codec> codec_;
  std::string block_;
};

}  // namespace octavo
