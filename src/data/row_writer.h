// Turns the rows of tables into a Dataset. Blocks of them are tokenized on all cores.
#pragma once

#include "data/dataset.h"

namespace octavo {

struct Tokenizing {
  const Tokenizer& tokenizer;
  std::string identity;  // Of the tokenizer, for the cache.
  Truncation truncation;

  // All that decides the tokens.
  Json recipe() const {
    return {identity, truncation.max_length, truncation.stride, truncation.cut,
            truncation.most_windows};
  }
};

class RowWriter {
 public:
  // Both must outlive this object. Without `tokenizing`, rows give no examples.
  RowWriter(Dataset& data, const Tokenizing* tokenizing) : data_(data), tokenizing_(tokenizing) {}

  // Sets the row's fault instead, if it finds one.
  void add(Row& row, const Columns& columns, uint32_t file);
  // Seals the data, and returns the counts `truncated` and `empty_texts`.
  Json finish();

 private:
  void tokenize_block();

  Dataset& data_;
  const Tokenizing* tokenizing_;
  std::vector<Texts> block_;
  size_t block_bytes_ = 0;
  int64_t truncated_ = 0, empty_texts_ = 0;
};

Texts texts_in(const Fields& fields, const Columns& columns);

}  // namespace octavo
