// Two ways to split a word into pieces. bpe.h has the third.
#pragma once

#include "text/vocabulary.h"

namespace octavo {

// Takes the longest pieces that a vocabulary has, from left to right.
struct WordPiece {
  Vocabulary vocabulary;
  int32_t unknown = 0;              // For a word that no pieces spell, or that is too long.
  std::string continuation = "##";  // Marks a piece that does not start its word.
  size_t longest_word = 100;

  // As for every model, `pieces` arrives empty, and is the caller's so that its memory is reused.
  void operator()(CharSpan word, Pieces& pieces) const;
};

// Takes the pieces whose scores have the highest sum.
class Unigram {
 public:
  // `scores` has one for each id. A run of characters that no piece covers becomes one `unknown`.
  Unigram(Vocabulary vocabulary, std::vector<double> scores, int32_t unknown);

  void operator()(CharSpan word, Pieces& pieces) const;
  const Vocabulary& vocabulary() const { return vocabulary_; }

 private:
  Vocabulary vocabulary_;
  std::vector<double> scores_;
  int32_t unknown_;
  double unknown_score_;
};

}  // namespace octavo
