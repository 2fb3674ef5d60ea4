#include "batch/packing.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/bundle.h"
#include "graph/ops.h"

namespace octavo {
namespace {

using Integers = std::span<int32_t>;

void fill_tokens(const PlacedExample& example, Integers values) {
  std::ranges::transform(example.store[example.index].subspan(example.at.first, values.size()),
                         values.begin(), [&](int32_t id) { return example.rows.row_of(id); });
}

void fill_types(const PlacedExample& example, Integers values) {
  const size_t second = std::min<size_t>(example.store.second_type(example.index), values.size());
  std::ranges::fill(values.subspan(second), 1);
}

void fill_positions(const PlacedExample& /*example*/, Integers values) {
  std::iota(values.begin(), values.end(), 0);
}

void count_tokens(const PlacedExample& example, Integers values) {
  for (int32_t seen = 0; int32_t & value : values) {
    value = value == example.rows.padding_row() ? 0 : ++seen;
  }
}

void fill_number(const PlacedExample& example, Integers values) {
  std::ranges::fill(values, static_cast<int32_t>(example.at.number));
}

void fill_row(const PlacedExample& example, Integers values) {
  values[0] = static_cast<int32_t>(example.at.example);
}

void fill_start(const PlacedExample& example, Integers values) {
  values[0] = static_cast<int32_t>(example.at.start);
}

// One device's array.
template <class T>
Array filled(const BatchField& field, const BatchField::Fill<T>& fill, const PackShape& shape,
             const std::vector<PlacedExample>& examples) {
  const Dims dims = field.shape(shape).dims;
  const int64_t columns = field.columns.value_or(1);
  std::vector<T> values(element_count(dims), static_cast<T>(field.empty));
  int64_t first = 0, count = 0;
  for (const PlacedExample& example : examples) {
    const Placement& at = example.at;
    if (field.per == BatchField::Per::kPick) {
      first += std::exchange(count, field.picks.count(at.length));
    } else {
      std::tie(first, count) = field.per == BatchField::Per::kToken
                                   ? std::pair(at.start, at.length)
                                   : std::pair(at.slot, int64_t{1});
    }
    fill(example, std::span(values).subspan(first * columns, count * columns));
  }
  return {dims, std::move(values)};
}

}  // namespace

Shape BatchField::shape(const PackShape& packing) const {
  Dims dims = per == Per::kToken ? Dims{packing.rows, packing.length} : Dims{packing.slots};
  if (per == Per::kPick) {
    dims[0] += std::llround(picks.most_share * static_cast<double>(packing.rows * packing.length));
  }
  if (columns) dims.push_back(*columns);
  return {std::holds_alternative<Fill<float>>(fill) ? DType::kF32 : DType::kI32, dims};
}

BatchFields token_fields(const BatchField::Fill<int32_t>& tokens) {
  using Per = BatchField::Per;
  const BatchField::Fill<int32_t> fill_own = tokens ? tokens : fill_tokens;
  const auto fill_counts = [=](const PlacedExample& example, Integers values) {
    fill_own(example, values);
    count_tokens(example, values);
  };
  return {{"tokens", {.per = Per::kToken, .fill = fill_own}},
          {"types", {.per = Per::kToken, .fill = fill_types}},
          {"positions", {.per = Per::kToken, .fill = fill_positions}},
          {"counts", {.per = Per::kToken, .fill = fill_counts}},
          {"examples", {.per = Per::kToken, .empty = -1, .fill = fill_number}},
          {"first_tokens", {.per = Per::kExample, .fill = fill_start}},
          {"slot_examples", {.per = Per::kExample, .empty = -1, .fill = fill_number}},
          {"slot_rows", {.per = Per::kExample, .empty = -1, .fill = fill_row}}};
}

Named<Shape> field_shapes(const BatchFields& fields, const PackShape& shape) {
  Named<Shape> shapes;
  for (const auto& [name, field] : fields) shapes.add(name, field.shape(shape));
  return shapes;
}

std::vector<Array> pack(const BatchFields& fields, const Layout& layout, const PackShape& shape,
                        std::span<const int32_t> examples, const TokenStore& store,
                        const UsedRows& rows, const Named<Array>& shared) {
  std::vector<std::vector<PlacedExample>> devices(shape.devices);
  for (const Placement& at : layout) {
    devices[at.device].push_back({at, examples[at.example], store, rows});
  }
  std::vector<Array> bundles;
  for (const std::vector<PlacedExample>& own : devices) {
    Named<Array> arrays;
    for (const BatchFields::Item& field : fields) {
      const auto array_of = [&](const auto& fill) {
        return filled(field.second, fill, shape, own);
      };
      arrays.add(field.first, std::visit(array_of, field.second.fill));
    }
    arrays.add(shared);
    bundles.push_back(bundle(arrays));
  }
  return bundles;
}

Tensor Batch::membership() const {
  const Tensor of_slot = unsqueeze(slot_examples, -1);
  return equal(of_slot, reshape(examples, {-1})) & less(-1, of_slot);
}

}  // namespace octavo
