// Byte-pair encoding: splits a word into characters, then merges neighbours in a learnt order.
#pragma once

#include <optional>

#include "text/vocabulary.h"

namespace octavo {

using Merges = std::vector<std::pair<std::string, std::string>>;

struct BpeOptions {
  std::string end_of_word;  // A suffix of the piece that ends a word.
  // A character outside the vocabulary becomes this, or is dropped if there is none.
  std::optional<int32_t> unknown;
  bool fuses_unknown = false;  // A run of them is one piece.
  // It is spelt as <0xC3> <0xA9> instead, if those are pieces. All but the last have the length 0.
  bool falls_back_to_bytes = false;
};

class Bpe {
 public:
  Bpe(Vocabulary vocabulary, const Merges& merges, BpeOptions options = {});

  void operator()(CharSpan word, Pieces& pieces) const;
  const Vocabulary& vocabulary() const { return vocabulary_; }

 private:
  struct Rule {
    int32_t left = kNoId;
    int32_t right = kNoId;
    int32_t merged = kNoId;  // kNoId in a free slot.
    uint32_t rank = 0;
  };

  // The slot that holds the rule for this pair, or else a free one.
  size_t slot(int32_t left, int32_t right) const;
  void merge(Pieces& pieces) const;
  Pieces spell_out(CharSpan word, const Pieces& pieces) const;

  Vocabulary vocabulary_;
  std::vector<Rule> rules_;  // A hash table, at most half full.
  BpeOptions options_;
};

// BERTweet's variant. Its merges know nothing of its vocabulary, where "@@" marks each piece that
// does not end a word.
class FastBpe {
 public:
  FastBpe(Vocabulary vocabulary, const Merges& merges, int32_t unknown);

  void operator()(CharSpan word, Pieces& pieces) const;
  const Vocabulary& vocabulary() const { return vocabulary_; }

 private:
  Bpe bpe_;
  Vocabulary vocabulary_;
  int32_t unknown_;
};

}  // namespace octavo
