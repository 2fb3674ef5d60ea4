// The ordinary operations. Each carries its own derivative.
#pragma once

#include <span>
#include <string_view>

#include "graph/tensor.h"

namespace octavo {

// ---- Sources

Tensor full(const Shape& shape, double value);
Tensor zeros_like(const Tensor& x);
Tensor integers(std::span<const int32_t> values);
// In fp32, to the bit.
Tensor floats(std::span<const double> values);
// 0, 1, ..., count - 1.
Tensor iota(DType type, int64_t count);

// ---- Element by element

// A tensor, or a number that takes the type of the tensor beside it. Operands broadcast as NumPy's.
struct Operand {
  Operand(Tensor value) : tensor(std::move(value)) {}  // NOLINT(google-explicit-constructor)
  Operand(double value) : number(value) {}             // NOLINT(google-explicit-constructor)

  Tensor tensor;
  double number = 0;
};

Tensor operator+(const Operand& a, const Operand& b);
Tensor operator-(const Operand& a, const Operand& b);
Tensor operator*(const Operand& a, const Operand& b);
Tensor operator/(const Operand& a, const Operand& b);
Tensor operator-(const Tensor& x);
Tensor maximum(const Operand& a, const Operand& b);
Tensor minimum(const Operand& a, const Operand& b);

Tensor exp(const Tensor& x);
Tensor expm1(const Tensor& x);
Tensor log(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor erf(const Tensor& x);
Tensor sin(const Tensor& x);
Tensor cos(const Tensor& x);
Tensor abs(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor rsqrt(const Tensor& x);

Tensor operator&(const Operand& a, const Operand& b);
Tensor operator^(const Operand& a, const Operand& b);
Tensor operator>>(const Operand& a, const Operand& b);

Tensor equal(const Operand& a, const Operand& b);
Tensor less(const Operand& a, const Operand& b);
Tensor is_finite(const Tensor& x);
Tensor select(const Tensor& condition, const Operand& if_true, const Operand& if_false);
Tensor convert(const Tensor& x, DType type);
// The same bits, read as another type of their size.
Tensor bitcast(const Tensor& x, DType type);
// Narrow types are for storing and multiplying. This gives fp32 for them, and leaves others alone.
Tensor widen(const Tensor& x);

// The same values, which the compiler must compute once and keep. Left to itself, it computes cheap
// operations again in each fusion that reads them, and it takes more for cheap than is.
Tensors barrier(const Tensors& xs);

// ---- Shapes

// One of `dims` may be -1, for whatever is left.
Tensor reshape(const Tensor& x, Dims dims);
// Inserts an axis of size 1, which is `axis` of the result. A negative one counts from the last.
Tensor unsqueeze(const Tensor& x, int axis);
Tensor transpose(const Tensor& x, const Dims& permutation);
Tensor broadcast_to(const Tensor& x, const Dims& dims);
// Cuts an axis into parts of the given sizes, or the last one into equal parts.
Tensors split(const Tensor& x, const Dims& sizes, int axis);
Tensors split(const Tensor& x, int64_t parts);
// So many places of an axis, from `first` on.
Tensor slice(const Tensor& x, int64_t first, int64_t count, int axis);
// With so many more places at the two ends of an axis, which hold `value`.
Tensor pad(const Tensor& x, int64_t before, int64_t after, int axis, double value = 0);
// Whether split made it. Its node's first input is then the whole.
bool is_split(const Tensor& x);
Tensor concatenate(const Tensors& parts, int axis = -1);
// Joins tensors of one shape along a new first axis.
Tensor stack(const Tensors& parts);

// ---- Reductions

Tensor sum(const Tensor& x, const Dims& axes);
Tensor sum(const Tensor& x);

// These reduce the last axis, and keep it with size 1.
Tensor row_sum(const Tensor& x);
Tensor row_mean(const Tensor& x);
Tensor row_max(const Tensor& x);

// The same values. Where they are made of sums down the columns of several tensors with as many
// rows, those are one sum, of the tensors side by side.
Tensors join_column_sums(const Tensors& xs);

// A product in Einstein's notation, such as "ik,kj->ij". A letter names two or three of the terms.
// Narrow operands are summed in fp32, and give that unless `rounds` asks for their own type.
Tensor einsum(std::string_view equation, const Tensor& a, const Tensor& b, bool rounds = false);

// ---- Rows

// table: [rows, width], indices: [...] -> [..., width]. An index out of range is clamped.
// A narrow table gives fp32, in which its gradient is summed too.
Tensor take_rows(const Tensor& table, const Tensor& indices);
// Adds each row of `rows` to the row of `table` that its index names.
Tensor add_rows(const Tensor& table, const Tensor& indices, const Tensor& rows);
// The same with the maximum in place of the sum. It has no gradient.
Tensor max_rows(const Tensor& table, const Tensor& indices, const Tensor& rows);

}  // namespace octavo
