// A masked language model's last layer, which is the table of words again.
#pragma once

#include "batch/packing.h"

namespace octavo {

// A logit for every word is too much to take off a device, so the head scores its own guesses.
// These are its outputs for each example.
enum WordOutput { kLossSum, kRightGuesses, kGuesses, kWordOutputs };

// x: [picks, width], for the batch's `picks`; table: [words, width] -> [slots, kWordOutputs]
Tensor score_guesses(const Tensor& x, const Tensor& table, const Tensor& bias, const Batch& batch);

}  // namespace octavo
