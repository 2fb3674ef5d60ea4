// What a model's work costs, counted from its configuration.
#pragma once

#include <span>

#include "graph/program.h"
#include "models/config.h"

namespace octavo {

// The operations in the layers' products for examples: those that are needed and done, with no
// padding, no recomputation, and none for what the last layer skips.
double forward_flops(const ModelConfig& config, std::span<const int32_t> lengths);
double training_flops(const ModelConfig& config, int64_t tokens);

bool has_attention_kernel(const Target& target, const ModelConfig& config);

// Roughly, the bytes that the gradient keeps for each token of a row of `length`.
int64_t kept_bytes(const ModelConfig& config, int64_t length, const Target& target);

}  // namespace octavo
