// Fits examples to a length. A text is cut short or into windows; a question's context and a text
// that is tagged or masked always into windows.
#pragma once

#include <optional>

#include "text/tokenizer.h"

namespace octavo {

struct Truncation {
  int64_t max_length = 0;
  int64_t stride = 0;  // The tokens that a window shares with the next.
  // Of texts that are not questions.
  Cut cut = Cut::kEnd;
  int64_t most_windows = 0;  // Of one text; 0 without windows.

  bool has_windows() const { return most_windows > 0; }
  // As in ModelConfig.
  int64_t window() const { return has_windows() ? max_length : 0; }
};

// "end", "start" or "middle".
std::string_view to_string(Cut cut);
Cut parse_cut(std::string_view name);

// All windows of a text go into one micro-batch, which sets the size of every other. So by default
// they have at most so many tokens together.
constexpr int64_t kUsualWindowedTokens = 32'768;

// The stride for texts in windows. Refuses one that would have most tokens read more than twice.
int64_t text_stride(const Tokenizer& tokenizer, int64_t max_length, bool is_pair,
                    std::optional<int64_t> stride);

// A text or a pair as one example. With windows, those of the longer text lie end to end, each in
// the template and with the other text. They are of one length, and as few as can hold it.
Encoding fit_text(const Tokenizer& tokenizer, std::string_view text,
                  std::optional<std::string_view> pair, const Truncation& truncation);

// For questions. Refuses a stride with which some question's windows would not advance.
Truncation fit_questions(const Tokenizer& tokenizer, int64_t max_length,
                         std::optional<int64_t> stride);

// The part of a text that one example answers for.
struct Window {
  int32_t row = 0;
  int32_t first = 0;  // The position in the example of the first of these tokens.
  int32_t size = 0;
  bool is_first = false, is_last = false;
  int16_t unused = 0;  // So that no byte is left to chance when it is stored.
};

struct Windowed {
  Encoding encoding;  // It counts as truncated if the question was.
  Window window;
};

// At least one window, in order. The context is never altered, so offsets refer to it as it is.
std::vector<Windowed> cut_windows(const Tokenizer& tokenizer, std::string_view question,
                                  std::string_view context, const Truncation& truncation);

// The same for a text alone. Of the tokens that two windows share, each answers for the half that
// is nearer to its middle, so every token has one window.
std::vector<Windowed> cut_windows(const Tokenizer& tokenizer, std::string_view text,
                                  const Truncation& truncation);

}  // namespace octavo
