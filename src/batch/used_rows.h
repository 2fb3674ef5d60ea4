// The cut-down vocabulary: the rows of the embedding table that some data uses.
#pragma once

#include "base/array.h"
#include "data/token_store.h"

namespace octavo {

// Refuses an id beyond the table, which a device would clamp without a word.
void require_embedding(int32_t id, int64_t vocabulary_size);

class UsedRows {
 public:
  // The padding token has row 0, whether or not the data has it. But if the table `stays_whole`,
  // each id is its own row.
  UsedRows(const TokenStore& tokens, int64_t vocabulary_size, int32_t padding_id,
           bool stays_whole = false);

  int32_t padding_row() const { return padding_row_; }
  int64_t used() const { return std::ssize(ids_); }
  // The rows of the table. If it is cut down, the last few are spare, to round its size.
  int64_t size() const { return size_; }
  int32_t row_of(int32_t id) const { return rows_[id]; }

  // The cut-down table, from the pieces of the whole one that `read` gives.
  Array cut(const std::function<void(const PieceWriter&)>& read) const;

  // Takes the pieces of the original table, and hands `write` those of the table after training:
  // the rows of `trained`, and the others times `decay`, which is all that AdamW does to a row that
  // never has a gradient.
  PieceWriter restorer(Array trained, float decay, PieceWriter write) const;

 private:
  std::vector<int32_t> ids_;   // Of each row.
  std::vector<int32_t> rows_;  // Of each id, or -1.
  int32_t padding_row_;
  int64_t size_;
};

}  // namespace octavo
