#include "batch/used_rows.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/error.h"

namespace octavo {

void require_embedding(int32_t id, int64_t vocabulary_size) {
  if (id >= 0 && id < vocabulary_size) return;
  throw InputError(
      "the tokenizer gives the id {}, but the model has only {} embeddings\n"
      "use the model's own tokenizer, or resize its embeddings and save it again",
      id, vocabulary_size);
}

UsedRows::UsedRows(const TokenStore& tokens, int64_t vocabulary_size, int32_t padding_id,
                   bool stays_whole)
    : rows_(vocabulary_size, -1) {
  const auto use = [&](int32_t id) {
    require_embedding(id, vocabulary_size);
    if (rows_[id] >= 0) return;
    rows_[id] = static_cast<int32_t>(ids_.size());
    ids_.push_back(id);
  };
  for (int32_t id = 0; stays_whole && id < vocabulary_size; ++id) use(id);
  use(padding_id);
  std::ranges::for_each(tokens.used_ids(), use);
  padding_row_ = rows_[padding_id];
  size_ = stays_whole ? used() : bucket(used(), 128);
}

Array UsedRows::cut(const std::function<void(const PieceWriter&)>& read) const {
  std::vector<float> table;
  int64_t id = 0, width = 0;
  read([&](const Array& piece) {
    width = piece.shape().dims[1];
    table.resize(size() * width);
    for (int64_t at = 0; at < piece.shape().elements(); at += width, ++id) {
      if (rows_[id] >= 0) std::copy_n(&piece.values<float>()[at], width, &table[rows_[id] * width]);
    }
  });
  return {{size(), width}, std::move(table)};
}

PieceWriter UsedRows::restorer(Array trained, float decay, PieceWriter write) const {
  return [this, trained = std::move(trained), decay, write = std::move(write),
          id = 0](const Array& original) mutable {
    const int64_t width = original.shape().dims[1];
    std::vector<float> piece(original.shape().elements());
    std::ranges::transform(original.values<float>(), piece.begin(),
                           [decay](float value) { return value * decay; });
    for (size_t at = 0; at < piece.size(); at += width, ++id) {
      if (rows_[id] >= 0) {
        std::copy_n(&trained.values<float>()[rows_[id] * width], width, &piece[at]);
      }
    }
    write({original.shape().dims, std::move(piece)});
  };
}

}  // namespace octavo
