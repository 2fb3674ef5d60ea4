// What --add-tokens does to a model's weights.
#pragma once

#include "job/job.h"

namespace octavo {

// The model as its base's files have it, before the word table grew.
ModelConfig as_stored(const ModelSpec& model);

// The `stored` weights, but each new token's row of the word table is the mean of the rows before
// the first of them, and so is its bias in a masked-LM head. A table's spare rows are taken first.
WeightValues with_new_rows(WeightValues stored, const ModelSpec& model);

// Refuses new rows that could not be trained.
void check_new_rows(const Settings& settings, const ModelSpec& model);

// Notes the tokens that are not new, and those that no training text has.
void remark_on_new_tokens(const Job& job, const Events& events);

}  // namespace octavo
