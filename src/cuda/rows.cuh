// For kernels that work along rows of kWidth. A thread keeps to four columns, so the sums over its
// rows that are the gradients of biases and scales stay in its registers.
#pragma once

#include "cuda/instructions.cuh"

constexpr int kFours = kWidth / 4;

struct alignas(16) Four {
  float x[4];
};

struct alignas(8) NarrowFour {
  Pair first, second;
};

inline Four widen(NarrowFour four) {
  const float2 first = unpack(four.first), second = unpack(four.second);
  return {first.x, first.y, second.x, second.y};
}
inline NarrowFour narrow(Four four) {
  return {pack(four.x[0], four.x[1]), pack(four.x[2], four.x[3])};
}

template <class Function, class... Fours>
Four each(Function f, Fours... in) {
  return {f(in.x[0]...), f(in.x[1]...), f(in.x[2]...), f(in.x[3]...)};
}
inline Four operator+(Four a, Four b) {
  return each([](float x, float y) { return x + y; }, a, b);
}
inline Four operator*(Four a, Four b) {
  return each([](float x, float y) { return x * y; }, a, b);
}
inline Four all(float x) { return {x, x, x, x}; }
inline float sum(Four four) { return (four.x[0] + four.x[1]) + (four.x[2] + four.x[3]); }

// This thread's place in a row, and in an array of rows.
inline int column() { return blockIdx.y * blockDim.x + threadIdx.x; }
inline long long at(long long row) { return row * kFours + column(); }
