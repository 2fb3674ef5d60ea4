#include "batch/masking.h"

#include <cmath>
#include <numeric>

namespace octavo {

int64_t masked_count(int64_t length) {
  if (length <= 2) return 0;
  return std::max<int64_t>(1, std::llround(Masking::kShare * static_cast<double>(length - 2)));
}

MaskedText mask(const TokenStore& store, int32_t example, const Masking& masking,
                const std::optional<Random>& epoch) {
  const std::span<const int32_t> tokens = store[example];
  Random random = epoch ? epoch->fork(example) : Random(store.hash(example));
  MaskedText masked{{tokens.begin(), tokens.end()}};
  masked.places.resize(std::max<size_t>(tokens.size(), 2) - 2);
  std::iota(masked.places.begin(), masked.places.end(), 1);
  random.shuffle(std::span(masked.places));
  masked.places.resize(masked_count(std::ssize(tokens)));
  for (const int32_t place : masked.places) {
    const uint64_t tenth = random.below(10);
    if (tenth < 8) masked.tokens[place] = masking.mask_id;
    if (tenth == 8) masked.tokens[place] = static_cast<int32_t>(random.below(masking.vocabulary));
  }
  return masked;
}

BatchFields masked_fields(const Masking& masking, const std::optional<Random>& epoch) {
  const auto masked = [=](const PlacedExample& example) {
    return mask(example.store, example.index, masking, epoch);
  };
  // Rounding adds less than one token to each example's share.
  const BatchField::Picks picks{.count = masked_count, .most_share = Masking::kShare};
  const auto field = [&](int32_t empty, const auto& value_at) {
    const auto fill = [=](const PlacedExample& example, std::span<int32_t> values) {
      std::ranges::transform(masked(example).places, values.begin(), [&](int32_t place) {
        return static_cast<int32_t>(value_at(example, place));
      });
    };
    return BatchField{.per = BatchField::Per::kPick, .empty = empty, .fill = fill, .picks = picks};
  };
  BatchFields fields = token_fields([=](const PlacedExample& example, std::span<int32_t> values) {
    std::ranges::transform(masked(example).tokens, values.begin(),
                           [&](int32_t id) { return example.rows.row_of(id); });
  });
  using Example = const PlacedExample&;
  fields.add({{"picks", field(0, [](Example own, int32_t place) { return own.at.start + place; })},
              {"picked_ids",
               field(0, [](Example own, int32_t place) { return own.store[own.index][place]; })},
              {"picked_examples", field(-1, [](Example own, int32_t) { return own.at.number; })}});
  return fields;
}

}  // namespace octavo
