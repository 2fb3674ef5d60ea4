// Rows of numbers on the host, such as a target or some logits for each example. A large matrix is
// a scratch file, of which a pass over the rows holds only a few megabytes in memory.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <span>

#include "base/scratch.h"

namespace octavo {

using Rows = std::span<const int64_t>;

template <class T>
class Matrix {
 public:
  Matrix() = default;
  // Of zeros.
  Matrix(int64_t rows, int64_t columns)
      : columns_(columns),
        held_rows_(std::bit_ceil(kHeldBytes / (columns * sizeof(T)))),
        values_(rows * columns) {}

  int64_t rows() const { return std::ssize(values_) / columns_; }
  int64_t columns() const { return columns_; }
  std::vector<T> to_vector() const { return {values_.begin(), values_.end()}; }

  std::span<T> operator[](int64_t row) { return std::span(values_).subspan(reach(row), columns_); }
  std::span<const T> operator[](int64_t row) const {
    return std::span(values_).subspan(reach(row), columns_);
  }

 private:
  static constexpr size_t kHeldBytes = size_t{4} << 20;

  // It writes no zeros over those that it is given, since that would bring every page in.
  template <class U>
  struct Allocator : LargeAllocator<U> {
    void construct(U*) {}
  };

  size_t reach(int64_t row) const {
    if ((row & (held_rows_ - 1)) == 0 && std::atomic_ref(released_at_).exchange(row) != row) {
      release_large(values_.data(), values_.size() * sizeof(T));
    }
    return row * columns_;
  }

  int64_t columns_ = 1, held_rows_ = 1;
  mutable int64_t released_at_ = 0;
  std::vector<T, Allocator<T>> values_;
};

// Gives a matrix's columns over some rows. It copies many in each pass, so take them in order.
template <class T>
class Columnwise {
 public:
  Columnwise(const Matrix<T>& matrix, Rows rows) : matrix_(matrix), rows_(rows) {}

  // It lasts until the next call.
  std::span<const T> operator[](int64_t column) {
    if (column < first_ || column >= last_) copy_from(column);
    return std::span(block_).subspan((column - first_) * rows_.size(), rows_.size());
  }

 private:
  void copy_from(int64_t column) {
    constexpr int64_t kValues = 1 << 20;
    first_ = column;
    last_ = std::min(matrix_.columns(), column + 1 + kValues / (std::ssize(rows_) + 1));
    block_.resize((last_ - first_) * rows_.size());
    for (size_t i = 0; i < rows_.size(); ++i) {
      const std::span<const T> row = matrix_[rows_[i]];
      for (int64_t c = first_; c < last_; ++c) block_[(c - first_) * rows_.size() + i] = row[c];
    }
  }

  const Matrix<T>& matrix_;
  Rows rows_;
  int64_t first_ = 0, last_ = 0;
  LargeVector<T> block_;
};

}  // namespace octavo
