#include "table/text_stream.h"

#include <iconv.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "base/strings.h"
#include "text/unicode.h"

namespace octavo {
namespace {

bool is_ascii(char c) { return static_cast<unsigned char>(c) < 0x80; }

std::string marked_encoding(std::string_view start) {
  using namespace std::string_view_literals;
  constexpr std::pair<std::string_view, const char*> kMarks[] = {{"\xef\xbb\xbf", "UTF-8"},
                                                                 {"\xff\xfe\0\0"sv, "UTF-32LE"},
                                                                 {"\0\0\xfe\xff"sv, "UTF-32BE"},
                                                                 {"\xff\xfe", "UTF-16LE"},
                                                                 {"\xfe\xff", "UTF-16BE"}};
  for (const auto& [mark, encoding] : kMarks) {
    if (start.starts_with(mark)) return encoding;
  }
  if (start.size() < 4) return "";
  if (start[1] == '\0' && start[3] == '\0') return "UTF-16LE";
  return start[0] == '\0' && start[2] == '\0' ? "UTF-16BE" : "";
}

// Of the runs of bytes that are not ASCII. A western language has them singly or in pairs, between
// its plain letters; other scripts in one-byte or two-byte codes have whole words of them.
struct Runs {
  explicit Runs(std::string_view bytes) {
    for (auto end = bytes.begin(); end != bytes.end();) {
      const auto begin = std::find_if_not(end, bytes.end(), is_ascii);
      end = std::find_if(begin, bytes.end(), is_ascii);
      if (begin == end) return;
      // Windows-1252 has its dashes, dots and quotes below 0xa0.
      const auto letters = std::count_if(begin, end, [](unsigned char c) { return c >= 0xa0; });
      ++(is_utf8({begin, end}) ? unicode : letters > 2 || end - begin > 4 ? foreign : western);
    }
  }

  int64_t unicode = 0, western = 0, foreign = 0;
};

}  // namespace

TextStream::TextStream(const Input& input, std::string encoding)
    : path_(input.path), unpacker_(input), unconverted_(unpacker_.next()) {
  if (encoding.empty()) encoding = marked_encoding(unconverted_);
  if (!encoding.empty()) use(std::move(encoding));
  widen();
  skip(text_.size() - without_byte_order_mark(text_).size());
}

bool TextStream::widen() {
  text_.erase(0, std::exchange(start_, 0));
  const size_t before = text_.size();
  while (!is_at_end_ && text_.size() <= 2 * before) read_block();
  return text_.size() > before;
}

void TextStream::read_block() {
  const std::string_view block = unpacker_.next();
  is_at_end_ = block.empty();
  unconverted_ += block;
  std::string_view bytes = unconverted_;
  if (encoding_.empty() || is_guess_) {
    // A character that the block's end has cut would look wrong, so it waits for the next.
    const size_t whole =
        std::find_if(bytes.rbegin(), bytes.rend(), is_ascii).base() - bytes.begin();
    if (!is_at_end_ && whole > 0) bytes = bytes.substr(0, whole);
    guess_from(bytes);
  }
  const size_t offered = bytes.size();
  convert(bytes);
  unconverted_.erase(0, offered - bytes.size());
}

void TextStream::use(std::string encoding) {
  encoding_ = std::move(encoding);
  const std::string name = ascii_lower(encoding_);
  if (name == "utf-8" || name == "utf8" || name == "utf-8-sig") return;
  const iconv_t converter = ::iconv_open("UTF-8", name == "latin-1" ? "latin1" : name.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    throw InputError("the encoding {} is not known\ngive --encoding a name that `iconv -l` lists",
                     quote(encoding_));
  }
  converter_ = std::shared_ptr<void>(converter, ::iconv_close);
}

void TextStream::guess_from(std::string_view bytes) {
  const Runs runs(bytes);
  const int64_t others = runs.western + runs.foreign;
  if (runs.unicode + others == 0) return;
  const bool is_unicode = runs.unicode >= others;
  if (is_unicode && !is_guess_) return use("UTF-8");
  if (is_unicode && runs.unicode > 2 * others) {
    throw InputError(
        "{} begins in {}, and goes on in UTF-8\n"
        "save all of it in one encoding, or pass --encoding utf-8 to find the rows that are not",
        path_.string(), kWestern);
  }
  if (is_guess_) return;
  if (4 * runs.foreign > runs.western) {
    throw InputError(
        "{} is not UTF-8, and does not look like {}\n"
        "name its encoding with --encoding, such as windows-1251, gb18030 or shift_jis",
        path_.string(), kWestern);
  }
  use(std::string(kWestern));
  is_guess_ = true;
}

// Leaves in `bytes` a character that is not whole yet.
void TextStream::convert(std::string_view& bytes) {
  if (!converter_) text_ += std::exchange(bytes, {});
  const size_t unit = ascii_lower(encoding_).starts_with("utf-16") ? 2 : 1;
  for (char converted[1 << 14]; !bytes.empty();) {
    char* in = const_cast<char*>(bytes.data());
    char* out = converted;
    size_t in_left = bytes.size(), out_left = sizeof converted;
    const bool has_failed = ::iconv(converter_.get(), &in, &in_left, &out, &out_left) == SIZE_MAX;
    const int error = has_failed ? errno : 0;
    text_.append(converted, out);
    bytes = {in, in_left};
    if (error == EINVAL && !is_at_end_) return;
    if (error == EINVAL || error == EILSEQ) {
      text_ += '\xff';
      bytes.remove_prefix(std::min(unit, bytes.size()));
    }
  }
}

}  // namespace octavo
