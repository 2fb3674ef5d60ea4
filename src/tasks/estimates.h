// What a model makes of each row, before any threshold. It knows nothing of tokens, so the
// estimates of different models can be averaged.
#pragma once

#include <optional>

#include "base/file.h"
#include "base/matrix.h"

namespace octavo {

// The code points [begin, end) of a context.
struct Span {
  int32_t begin = 0, end = 0;
  double probability = 0;
};

// For rows on which something was tuned: each fold is judged by what the other folds would give.
struct CrossFit {
  LargeVector<uint8_t> folds;                   // Of each row.
  LargeVector<double> losses;                   // Of each row, if there was a calibration.
  std::vector<std::vector<double>> thresholds;  // Of each fold.
};

struct Estimates {
  Matrix<double> values;  // A probability for each label, or the task's own numbers.
  // For each question, its likeliest answers, the best first.
  std::vector<std::vector<Span>> spans;
  // For each row, its choices' probabilities, each word's for every tag, or its embedding.
  std::vector<std::vector<double>> lists;
  std::optional<CrossFit> cross_fit;

  // Then the values are no probabilities, but such figures as the row's loss.
  bool has_parts() const { return !spans.empty() || !lists.empty(); }
};

// Adds `more`, the estimates of one more model, to the mean of `count` models.
void add_to_mean(Estimates& mean, int64_t count, const Estimates& more);

// Copies the rows of `part` to those `places` among the `rows` of `all`.
void place_rows(const Estimates& part, Rows places, int64_t rows, Estimates& all);

// A file of them, without any cross-fit. Reading gives nothing unless it has so many rows, whole.
void write_estimates(const fs::path& path, const Estimates& estimates);
std::optional<Estimates> read_estimates(const fs::path& path, int64_t rows);

// The entry for the same code points as `span`, which is added if there is none.
Span& find_or_add(std::vector<Span>& spans, const Span& span);

// Sorts by falling probability, and equals by where they are.
void rank(std::vector<Span>& spans);

}  // namespace octavo
