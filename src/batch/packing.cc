#include "batch/packing.h"

#include <algorithm>

#include "graph/bundle.h"
#include "graph/ops.h"

namespace octavo {
namespace {

using Sharded = std::vector<Array>;  // An array for each device.

// Builds an array of `dims` for each device, by letting each example write into its device's.
template <class T, class Write>
Sharded build(const Layout& layout, int64_t devices, const Dims& dims, T empty, Write write) {
  std::vector values(devices, std::vector<T>(element_count(dims), empty));
  for (const Placement& at : layout) write(at, values[at.device]);
  Sharded arrays;
  for (std::vector<T>& shard : values) arrays.emplace_back(dims, std::move(shard));
  return arrays;
}

}  // namespace

Tensor Packed::membership() const {
  const Tensor of_slot = unsqueeze(slot_examples, -1);
  return equal(of_slot, reshape(examples, {-1})) & less(-1, of_slot);
}

std::vector<Shape> Packed::shapes(const PackShape& shape) {
  const Shape per_token{DType::kI32, {shape.rows, shape.length}};
  const Shape per_slot{DType::kI32, {shape.slots}};
  return concat({std::vector(5, per_token), std::vector(2, per_slot)});
}

Packed Packed::read(TensorReader& in) {
  return {in.one(), in.one(), in.one(), in.one(), in.one(), in.one(), in.one()};
}

std::vector<Array> pack(const Layout& layout, const PackShape& shape,
                        std::span<const int32_t> examples, const TokenStore& store,
                        const UsedRows& rows, std::span<const Matrix<float>> per_example) {
  const auto per_token = [&](int32_t empty, auto value_of) {
    return build(layout, shape.devices, {shape.rows, shape.length}, empty,
                 [&](auto& at, auto& values) {
                   for (int32_t i = 0; i < store.lengths()[examples[at.example]]; ++i) {
                     values[at.start + i] = static_cast<int32_t>(value_of(at, i));
                   }
                 });
  };
  const auto per_slot = [&](int32_t empty, int64_t Placement::*field) {
    return build(layout, shape.devices, {shape.slots}, empty, [&](auto& at, auto& values) {
      values[at.slot] = static_cast<int32_t>(at.*field);
    });
  };
  const auto row = [&](auto& at, int32_t i) { return rows.row_of(store[examples[at.example]][i]); };
  const auto type = [&](auto& at, int32_t i) {
    return i >= store.second_type(examples[at.example]);
  };
  const auto count = [&, seen = 0](auto& at, int32_t i) mutable {
    if (i == 0) seen = 0;
    return row(at, i) == UsedRows::kPaddingRow ? 0 : ++seen;
  };
  std::vector<Sharded> members{per_token(UsedRows::kPaddingRow, row),
                               per_token(0, type),
                               per_token(0, [](auto&, int32_t i) { return i; }),
                               per_token(0, count),
                               per_token(-1, [](auto& at, int32_t) { return at.example; }),
                               per_slot(0, &Placement::start),
                               per_slot(-1, &Placement::example)};
  for (const Matrix<float>& values : per_example) {
    members.push_back(build(
        layout, shape.devices, {shape.slots, values.columns()}, 0.0F, [&](auto& at, auto& shard) {
          std::ranges::copy(values[at.example], &shard[at.slot * values.columns()]);
        }));
  }

  std::vector<Array> bundles;
  for (int64_t device = 0; device < shape.devices; ++device) {
    std::vector<Array> own;
    for (const Sharded& member : members) own.push_back(member[device]);
    bundles.push_back(bundle(own));
  }
  return bundles;
}

}  // namespace octavo
