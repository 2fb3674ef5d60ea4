// A question's answers: those that a file gives, those that a model finds, and how they compare.
#pragma once

#include "data/bad_rows.h"
#include "data/dataset.h"
#include "tasks/estimates.h"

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

// ---- From the start and end logits of a question's windows

struct Decoded {
  // The 20 spans of up to `longest` tokens whose start and end logits have the highest sum in any
  // window, with the softmax of those sums. There are none if the context has no text.
  std::vector<Span> spans;
  // How far "no answer", at its weakest over the windows, outscores the best span.
  double null_lead = 0;
};

// The question's windows are the examples [first, last). `logits` has a row for each token of
// `data`.
Decoded decode_spans(const Dataset& data, int64_t first, int64_t last, const Matrix<float>& logits,
                     int64_t longest);

// ---- Exact match and F1, as SQuAD's scorers define them (Rajpurkar et al., 2016 and 2018)

// Each from 0 to 1.
struct SquadScore {
  double exact = 0, f1 = 0;
};

// The best against any of the answers. The scorers differ where normalising leaves no words: that
// of version 2 ignores such an answer, and takes such a prediction for "no answer".
SquadScore squad_score(std::string_view prediction, std::span<const Answer> answers,
                       bool is_version_2);

}  // namespace octavo
