// The memory that kernels work on: views of their operands, and their own.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace octavo::kernels {

// Adjacent rows or columns.
struct Run {
  int64_t first, count;

  int64_t end() const { return first + count; }
  // At most `most` of them, from `from` on.
  Run part(int64_t from, int64_t most) const { return {from, std::min(most, end() - from)}; }
};

// A matrix in someone else's memory. One of its strides is 1.
struct View {
  const float* data;
  int64_t rows, columns, row_stride, column_stride;

  static View row_major(const float* data, int64_t rows, int64_t columns) {
    return {data, rows, columns, columns, 1};
  }
  const float& at(int64_t row, int64_t column) const {
    return data[row * row_stride + column * column_stride];
  }
  View transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  View part(Run down, Run across) const {
    return {&at(down.first, across.first), down.count, across.count, row_stride, column_stride};
  }
};

// Where a product goes, row by row, and what it is added to.
struct Result {
  float* data;
  int64_t columns, stride;
  const float* start = nullptr;  // Null for zeros.
  int64_t start_stride = 0;      // 0 repeats one row, as for a bias.

  Result added_to_itself() const { return {data, columns, stride, data, stride}; }
  Result part(int64_t top, Run across) const {
    return {data + top * stride + across.first, across.count, stride,
            start != nullptr ? start + top * start_stride + across.first : nullptr, start_stride};
  }
};

constexpr int64_t kLineFloats = 16;  // In a cache line.

// Starts to bring a line into the second-level cache.
inline void fetch_soon(const float* line) { __builtin_prefetch(line, /*rw=*/0, /*locality=*/2); }

// Memory that a thread keeps from call to call.
class Scratch {
 public:
  // At least so many, from the start of a cache line. What was there before may be lost.
  float* floats(int64_t count) {
    if (std::ssize(memory_) < count + kLineFloats) memory_.resize(count + kLineFloats);
    const auto past = reinterpret_cast<uintptr_t>(memory_.data()) / sizeof(float) % kLineFloats;
    return memory_.data() + kLineFloats - past;
  }

 private:
  std::vector<float> memory_;
};

}  // namespace octavo::kernels
