#include "data/windows.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/strings.h"

namespace octavo {
namespace {

int64_t longest_question(int64_t max_length) { return std::min<int64_t>(64, max_length / 4); }

constexpr std::string_view kCutNames[] = {"end", "start", "middle"};

int64_t usual_stride(int64_t max_length) { return std::min<int64_t>(128, max_length / 3); }

// Windows of one size, as few as hold all tokens with at least `overlap` shared by neighbours.
class EvenWindows {
 public:
  EvenWindows(const Tokens& tokens, int64_t room, int64_t overlap)
      : tokens_(tokens),
        count_(std::ssize(tokens) <= room
                   ? 1
                   : divide_up(std::ssize(tokens) - overlap, room - overlap)),
        size_(divide_up(std::ssize(tokens) + (count_ - 1) * overlap, count_)) {}

  int64_t count() const { return count_; }
  int64_t start(int64_t i) const {
    return i * (std::ssize(tokens_) - size_) / std::max<int64_t>(1, count_ - 1);
  }
  std::span<const Token> operator[](int64_t i) const { return tokens_.subspan(start(i), size_); }
  // The middle of what window `i` shares with the one before it.
  int64_t seam(int64_t i) const {
    if (i == 0 || i == count_) return i == 0 ? 0 : std::ssize(tokens_);
    return (start(i - 1) + size_ + start(i)) / 2;
  }

 private:
  std::span<const Token> tokens_;
  int64_t count_, size_;
};

}  // namespace

std::string_view to_string(Cut cut) { return kCutNames[static_cast<int>(cut)]; }

Cut parse_cut(std::string_view name) {
  const auto* found = std::ranges::find(kCutNames, name);
  if (found == std::end(kCutNames)) {
    throw InputError("a text cannot be cut at {}\nchoose end, start or middle", quote(name));
  }
  return static_cast<Cut>(found - kCutNames);
}

int64_t text_stride(const Tokenizer& tokenizer, int64_t max_length, bool is_pair,
                    std::optional<int64_t> stride) {
  const int64_t room = max_length - tokenizer.overhead(is_pair);
  const int64_t most = (is_pair ? room - room / 2 : room) / 2;
  if (stride > most) {
    throw InputError(
        "--stride {} is more than half of what a window may hold of a text at --max-length {}\n"
        "pass --stride {} or less; it is the overlap between windows",
        *stride, max_length, most);
  }
  return stride.value_or(std::min(usual_stride(max_length), most));
}

Encoding fit_text(const Tokenizer& tokenizer, std::string_view text,
                  std::optional<std::string_view> pair, const Truncation& truncation) {
  const Cut cut = truncation.cut;
  if (!truncation.has_windows()) return tokenizer.encode(text, pair, truncation.max_length, cut);
  const int64_t enough = truncation.most_windows * truncation.max_length;
  Tokens longer = tokenizer.split_enough(text, enough, cut);
  Tokens other = pair ? tokenizer.split_enough(*pair, enough, cut) : Tokens();
  const bool is_second = other.size() > longer.size();
  if (is_second) std::swap(longer, other);
  int64_t room = truncation.max_length - tokenizer.overhead(pair.has_value());
  bool is_truncated = cut_to(other, room / 2, cut);
  room -= std::ssize(other);
  const int64_t overlap = truncation.stride;
  is_truncated |= cut_to(longer, truncation.most_windows * (room - overlap) + overlap, cut);

  const EvenWindows windows(longer, room, overlap);
  Encoding all{.truncated = is_truncated};
  for (int64_t i = 0; i < windows.count(); ++i) {
    const std::span<const Token> part = windows[i];
    const Encoding one =
        is_second ? tokenizer.join(other, part)
                  : (pair ? tokenizer.join(part, other) : tokenizer.join(part, std::nullopt));
    all.tokens.insert(all.tokens.end(), one.tokens.begin(), one.tokens.end());
    all.second_type = one.second_type;
  }
  return all;
}

Truncation fit_questions(const Tokenizer& tokenizer, int64_t max_length,
                         std::optional<int64_t> stride) {
  const int64_t room = max_length - tokenizer.overhead(true) - longest_question(max_length);
  if (room < 1) {
    throw InputError("--max-length {} leaves no room for a context\npass a larger one", max_length);
  }
  if (stride >= room) {
    throw InputError(
        "--stride {} is too large: at --max-length {}, a window may hold only {} tokens of "
        "context\n"
        "pass --stride {} or less; it is the overlap between windows",
        *stride, max_length, room, room - 1);
  }
  return {max_length, stride.value_or(std::min(usual_stride(max_length), room - 1)),
          tokenizer.parts().cut};
}

std::vector<Windowed> cut_windows(const Tokenizer& tokenizer, std::string_view question,
                                  std::string_view context, const Truncation& truncation) {
  Tokens asked = tokenizer.split(trim(question));
  const bool is_capped = std::ssize(asked) > longest_question(truncation.max_length);
  if (is_capped) asked.resize(longest_question(truncation.max_length));
  const Tokens all = tokenizer.split(context);
  const size_t room = truncation.max_length - tokenizer.overhead(true) - asked.size();

  std::vector<Windowed> windows;
  for (size_t start = 0; windows.empty() || !windows.back().window.is_last;
       start += room - truncation.stride) {
    const auto part = std::span(all).subspan(start, std::min(room, all.size() - start));
    Encoding encoding = tokenizer.join(asked, part);
    encoding.truncated = is_capped;
    const Window window{.first = encoding.second_text,
                        .size = static_cast<int32_t>(part.size()),
                        .is_first = start == 0,
                        .is_last = start + room >= all.size()};
    windows.push_back({std::move(encoding), window});
  }
  return windows;
}

std::vector<Windowed> cut_windows(const Tokenizer& tokenizer, std::string_view text,
                                  const Truncation& truncation) {
  const Tokens all = tokenizer.split(text);
  const EvenWindows even(all, truncation.max_length - tokenizer.overhead(false), truncation.stride);
  const int64_t before = std::ssize(tokenizer.parts().single.before);
  std::vector<Windowed> windows;
  for (int64_t i = 0; i < even.count(); ++i) {
    windows.push_back({tokenizer.join(even[i], std::nullopt),
                       {.first = static_cast<int32_t>(before + even.seam(i) - even.start(i)),
                        .size = static_cast<int32_t>(even.seam(i + 1) - even.seam(i)),
                        .is_first = i == 0,
                        .is_last = i + 1 == even.count()}});
  }
  return windows;
}

}  // namespace octavo
