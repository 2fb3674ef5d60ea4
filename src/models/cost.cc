#include "models/cost.h"

#include <algorithm>

#include "graph/fused_layer.h"

namespace octavo {
namespace {

// Of the layers from `first` on.
double flops_from(size_t first, const ModelConfig& config, int64_t tokens) {
  const int64_t width = config.width;
  const int64_t feed_forward = (config.is_gated ? 3 : 2) * config.feed_forward;
  int64_t products = 0;
  for (size_t i = first; i < config.layers.size(); ++i) {
    const bool is_cut = i + 1 == config.layers.size() && config.head.pooling == Pooling::kFirst;
    const int64_t reach = config.layers[i].reach;
    const int64_t keys = reach > 0 ? std::min(tokens, 2 * reach + 1) : tokens;
    products += tokens * width * 2 * width;  // Keys and values.
    products += (is_cut ? 1 : tokens) * width * (2 * width + 2 * keys + feed_forward);
  }
  return 2 * static_cast<double>(products);
}

}  // namespace

double forward_flops(const ModelConfig& config, int64_t tokens) {
  return flops_from(0, config, tokens);
}

double forward_flops(const ModelConfig& config, std::span<const int32_t> lengths) {
  double flops = 0;
  for (const int32_t length : lengths) flops += forward_flops(config, length);
  return flops;
}

double training_flops(const ModelConfig& config, int64_t tokens) {
  return flops_from(0, config, tokens) + 2 * flops_from(config.form.frozen, config, tokens);
}

int64_t kept_bytes(const ModelConfig& config, int64_t length, const Target& target) {
  const int64_t scores =
      has_attention_kernel(target, config.width / config.heads) ? 0 : config.heads * length;
  const int64_t inner = (config.is_gated ? 2 : 1) * config.feed_forward;
  const auto layer =
      (6 * config.width + inner + scores) * static_cast<int64_t>(size_of(target.precision));
  const auto trained = static_cast<int64_t>(config.layers.size() - config.form.frozen);
  return 2 * layer + trained * (config.form.recomputes ? 4 * config.width : layer);
}

}  // namespace octavo
