// The tokens that a masked language model must guess, chosen as BERT's are (Devlin et al., 2019).
#pragma once

#include "base/random.h"
#include "batch/packing.h"

namespace octavo {

struct Masking {
  static constexpr double kShare = 0.15;

  int32_t mask_id = 0;
  int64_t vocabulary = 0;
};

// Of an example of that length: the share of its tokens between the first and the last, and at
// least one if there are any.
int64_t masked_count(int64_t length);

struct MaskedText {
  // Of those to guess, eight in ten are the mask, one is a random token, and one is left as it is.
  std::vector<int32_t> tokens;
  std::vector<int32_t> places;  // Of those to guess.
};

// With an `epoch`, they follow from that and the example's index. Without one they follow from its
// tokens alone, so every evaluation of a text asks for the same.
MaskedText mask(const TokenStore& store, int32_t example, const Masking& masking,
                const std::optional<Random>& epoch);

// The token fields of the masked texts, and for each token to guess its place among the device's
// tokens in `picks`, its id in `picked_ids`, and its example's number in `picked_examples`.
BatchFields masked_fields(const Masking& masking, const std::optional<Random>& epoch);

}  // namespace octavo
