// Rows of numbers on the host, such as a target or some logits for each example.
#pragma once

#include <cstdint>
#include <span>

#include "base/scratch.h"

namespace octavo {

template <class T>
class Matrix {
 public:
  Matrix() = default;
  Matrix(int64_t rows, int64_t columns) : columns_(columns), values_(rows * columns) {}

  int64_t rows() const { return std::ssize(values_) / columns_; }
  int64_t columns() const { return columns_; }

  std::span<T> operator[](int64_t row) {
    return std::span(values_).subspan(row * columns_, columns_);
  }
  std::span<const T> operator[](int64_t row) const {
    return std::span(values_).subspan(row * columns_, columns_);
  }

 private:
  int64_t columns_ = 1;
  LargeVector<T> values_;
};

}  // namespace octavo
