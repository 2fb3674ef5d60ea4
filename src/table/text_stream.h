// A window that moves through a file's text, in UTF-8.
#pragma once

#include "table/input.h"

namespace octavo {

// Without a given encoding, a byte-order mark decides, or the zeros of UTF-16. Otherwise the first
// block that is not ASCII does: it is UTF-8, or else Windows-1252 if it looks like a western
// language. What cannot be converted comes out as bytes that are not UTF-8.
class TextStream {
 public:
  static constexpr std::string_view kWestern = "Windows-1252";

  // `encoding` is one of iconv's names, or empty. `input` must outlive this object.
  TextStream(const Input& input, std::string encoding);

  const fs::path& path() const { return path_; }
  // Both of these are as far as it has read.
  std::string encoding() const { return encoding_.empty() ? "UTF-8" : encoding_; }
  const Unpacker& unpacker() const { return unpacker_; }

  std::string_view window() const { return std::string_view(text_).substr(start_); }
  void skip(size_t bytes) { start_ += bytes; }
  // Doubles the window, at the least. Returns false if the file has no more.
  bool widen();
  bool is_at_end() const { return is_at_end_; }

 private:
  void read_block();
  void use(std::string encoding);
  void guess_from(std::string_view bytes);
  void convert(std::string_view& bytes);

  fs::path path_;
  Unpacker unpacker_;
  std::string encoding_;
  bool is_guess_ = false;
  std::shared_ptr<void> converter_;  // Null for UTF-8.
  std::string unconverted_, text_;
  size_t start_ = 0;
  bool is_at_end_ = false;
};

}  // namespace octavo
