// A micro-batch as the arrays that a program takes.
#pragma once

#include "base/matrix.h"
#include "batch/layout.h"
#include "batch/used_rows.h"
#include "graph/tensor.h"

namespace octavo {

// What one device sees. An example's number is its index in the step; -1 marks what is empty.
struct Packed {
  // [rows, length]
  Tensor tokens;     // Rows of the cut-down table.
  Tensor types;      // 1 in the second text of a pair, where the tokenizer marks it.
  Tensor positions;  // From 0 in each example.
  Tensor counts;     // From 1 in each example, as RoBERTa counts: a padding token has 0.
  Tensor examples;
  // [slots]
  Tensor first_tokens;  // Where each example starts, counted through the rows.
  Tensor slot_examples;

  // [slots, rows x length]: whether the token belongs to the slot's example.
  Tensor membership() const;

  static std::vector<Shape> shapes(const PackShape& shape);
  static Packed read(TensorReader& inputs);
};

// For each device, a bundle of the members of Packed, and then of each matrix of `per_example` as
// [slots, columns], with zeros in the empty slots. `examples` maps the layout's examples to those
// of the store, and the matrices have a row for each of them.
std::vector<Array> pack(const Layout& layout, const PackShape& shape,
                        std::span<const int32_t> examples, const TokenStore& store,
                        const UsedRows& rows, std::span<const Matrix<float>> per_example = {});

}  // namespace octavo
