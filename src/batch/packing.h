// A micro-batch: named fields, which the host fills example by example and a program reads.
#pragma once

#include <variant>

#include "batch/layout.h"
#include "batch/used_rows.h"
#include "graph/tensor.h"

namespace octavo {

// An example on its way into a micro-batch.
struct PlacedExample {
  Placement at;
  int32_t index;  // In `store`.
  const TokenStore& store;
  const UsedRows& rows;
};

struct BatchField {
  // [rows, length], [slots] or [picks], and then the axis of `columns` if there is one.
  enum class Per { kToken, kExample, kPick };
  // Some of each example's tokens: at most a share of them, and one more.
  struct Picks {
    int64_t (*count)(int64_t length) = nullptr;
    double most_share = 0;
  };
  // Writes one example's values.
  template <class T>
  using Fill = std::function<void(const PlacedExample& example, std::span<T> values)>;

  Per per;
  std::optional<int64_t> columns;
  int32_t empty = 0;  // The value where there is no example.
  std::variant<Fill<int32_t>, Fill<float>> fill;
  Picks picks;

  Shape shape(const PackShape& packing) const;
};

using BatchFields = Named<BatchField>;

// Those that every model reads, which are the members of Batch. `tokens` gives other tokens
// than the example's own, as rows of the table.
BatchFields token_fields(const BatchField::Fill<int32_t>& tokens = {});

Named<Shape> field_shapes(const BatchFields& fields, const PackShape& shape);

// For each device, a bundle of the fields, and then of `shared`. `examples` maps the layout's
// examples to those of the store.
std::vector<Array> pack(const BatchFields& fields, const Layout& layout, const PackShape& shape,
                        std::span<const int32_t> examples, const TokenStore& store,
                        const UsedRows& rows, const Named<Array>& shared = {});

// What one device sees. Each window is an example here. An example's number is its index in the
// step; -1 marks what is empty.
struct Batch {
  Named<Tensor> fields;

  // [rows, length]
  Tensor tokens = fields["tokens"];  // Rows of the cut-down table.
  Tensor types = fields["types"];  // 1 in the second text of a pair, where the tokenizer marks it.
  Tensor positions = fields["positions"];  // From 0 in each example.
  Tensor counts = fields["counts"];        // From 1, as RoBERTa counts: a padding token has 0.
  Tensor examples = fields["examples"];
  // [slots]
  Tensor first_tokens = fields["first_tokens"];  // Of each example, counted through the rows.
  Tensor slot_examples = fields["slot_examples"];
  Tensor slot_rows = fields["slot_rows"];  // The same for the windows of one text.

  // [slots, rows x length]: whether the token belongs to the slot's example.
  Tensor membership() const;
};

}  // namespace octavo
