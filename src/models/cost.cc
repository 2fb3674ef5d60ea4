#include "models/cost.h"

#include <algorithm>

#include "batch/masking.h"
#include "graph/fused_layer.h"

namespace octavo {
namespace {

// Of the layers from `first` on.
double flops_from(size_t first, const ModelConfig& config, int64_t tokens) {
  const int64_t width = config.width;
  const int64_t feed_forward = (config.is_gated ? 3 : 2) * config.feed_forward;
  const int64_t per_pair =
      2 + (config.relative.makes_keys ? 1 : 0) + (config.relative.makes_queries ? 1 : 0);
  int64_t products = 0;
  for (size_t i = first; i < config.layers.size(); ++i) {
    const bool is_cut = i + 1 == config.layers.size() && config.head.pooling == Pooling::kFirst;
    const int64_t reach = config.layers[i].reach;
    const int64_t keys = config.attended(reach > 0 ? std::min(tokens, 2 * reach + 1) : tokens);
    products += tokens * width * 2 * width;  // Keys and values.
    products += (is_cut ? 1 : tokens) * width * (2 * width + per_pair * keys + feed_forward);
  }
  if (config.head.kind == HeadKind::kMaskedWords) {
    products +=
        masked_count(tokens) * config.embedding_width.value_or(width) * (width + config.vocabulary);
  }
  return 2 * static_cast<double>(products);
}

}  // namespace

double forward_flops(const ModelConfig& config, std::span<const int32_t> lengths) {
  double flops = 0;
  for (const int32_t length : lengths) flops += flops_from(0, config, length);
  return flops;
}

double training_flops(const ModelConfig& config, int64_t tokens) {
  const double gradients = config.adapters ? 1 : 2;  // Of each product's input, and of its weight.
  return flops_from(0, config, tokens) + gradients * flops_from(config.form.frozen, config, tokens);
}

bool has_attention_kernel(const Target& target, const ModelConfig& config) {
  return has_attention_kernel(target, config.width / config.heads);
}

int64_t kept_bytes(const ModelConfig& config, int64_t length, const Target& target) {
  const auto layer = [&](int64_t reach) {
    // A GPU's kernel reads a term for each distance, for the query and perhaps for the key.
    const int64_t sides = config.relative.kind == RelativePositions::Kind::kBias ? 1 : 2;
    const int64_t terms = target.is_gpu && config.relative ? sides * 2 * length : 0;
    const int64_t scores =
        config.heads * (has_attention_kernel(target, config) ? terms : plain_keys(length, reach));
    const int64_t inner = (config.is_gated ? 2 : 1) * config.feed_forward;
    return (6 * config.width + inner + scores) * static_cast<int64_t>(size_of(target.precision));
  };
  int64_t bytes = 2 * layer(0);
  // Some tokens' logits and their gradients, in fp32.
  if (config.head.kind == HeadKind::kMaskedWords) {
    bytes += static_cast<int64_t>(Masking::kShare * 8 * static_cast<double>(config.vocabulary));
  }
  for (const AttentionSpec& trained : std::span(config.layers).subspan(config.form.frozen)) {
    bytes += config.form.recomputes ? 4 * config.width : layer(trained.reach);
  }
  return bytes;
}

}  // namespace octavo
