// The answers that a file gives for a question, and where they are in its context.
#pragma once

#include "data/bad_rows.h"

namespace octavo {

struct Answer {
  std::string text;
  std::optional<int64_t> start;  // In code points.
};

// None for a question without an answer. A label is SQuAD's list of answers, Hugging Face's lists
// of texts and starts, or the answers' texts alone. Anything else makes the row bad.
std::vector<Answer> read_answers(const Dataset& data, int64_t row, BadRows* bad = nullptr);

int64_t count_unanswerable(const Dataset& data);

// The code points [begin, end) of a context, without white space at either end.
struct Located {
  int32_t begin = 0, end = 0;
  bool is_repaired = false;  // The file's start was wrong.
};

// Where the answer's start says, or else the occurrence nearest to that, if need be in another
// case.
std::optional<Located> locate(const Answer& answer, std::string_view context);

// A question whose answer is not in its context is a bad row. Notes the starts that are repaired.
void check_answers(Dataset& train, const Events& events);

// The positions in the window's example of the first and last token that the answer touches. Both
// are 0 unless the window has all of it.
std::pair<int32_t, int32_t> token_span(const Located& answer, const Dataset& data, int64_t example);

// The code points [begin, end) of `text`.
std::string excerpt(std::string_view text, int32_t begin, int32_t end);

}  // namespace octavo
