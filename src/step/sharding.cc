#include "step/sharding.h"

#include <algorithm>
#include <map>

#include "base/arithmetic.h"
#include "graph/collectives.h"
#include "graph/fused_update.h"
#include "graph/ops.h"

namespace octavo {

Sharding::Sharding(std::vector<WeightSpec> trained, const std::vector<WeightRule>& rules,
                   const Target& target)
    : specs_(std::move(trained)), target_(target) {
  size_t last_matrix = 0;  // Its block.
  for (size_t i = 0; i < specs_.size(); ++i) {
    const WeightSpec& spec = specs_[i];
    const auto can_take = [&](const Block& block) {
      const bool are_vectors = !spec.is_matrix() && !block.is_matrix();
      return has_copies() && block.rule == rules[i] &&
             specs_[block.weights[0]].stack == spec.stack && (are_vectors || !spec.stack.empty());
    };
    auto block = std::ranges::find_if(blocks_, can_take);
    if (target.joins_work() && spec.continues_product && spec.stack.empty()) {
      block = blocks_.begin() + static_cast<int64_t>(last_matrix);
    }
    if (block == blocks_.end()) {
      block = blocks_.insert(block, {.rule = rules[i], .whole = {DType::kF32, spec.dims}});
      block->whole.dims[0] = 0;
    }
    places_.push_back({static_cast<size_t>(block - blocks_.begin()), block->whole.elements()});
    if (spec.is_matrix()) last_matrix = places_.back().block;
    block->weights.push_back(i);
    block->whole.dims[0] += spec.dims[0];
  }
  for (Block& block : blocks_) {
    const int64_t sharers = block.is_matrix() ? target.replicas : 1;
    block.share = block.whole;
    block.share.dims[0] = divide_up(block.whole.dims[0], sharers);
    block.whole.dims[0] = block.share.dims[0] * sharers;
  }
}

Dims Sharding::row_counts(const Block& block) const {
  Dims counts;
  int64_t added = block.whole.dims[0];
  for (const size_t weight : block.weights) added -= counts.emplace_back(specs_[weight].dims[0]);
  if (added > 0) counts.push_back(added);
  return counts;
}

Tensors Sharding::round(Tensors shares) const {
  for (Tensor& share : shares) {
    if (share.rank() == 2) share = convert(share, target_.precision);
  }
  return shares;
}

Tensors Sharding::gather(const Tensors& shares) const {
  Tensors weights(specs_.size());
  for (size_t b = 0; b < blocks_.size(); ++b) {
    const Block& block = blocks_[b];
    const Tensor whole =
        block.is_matrix() ? all_gather(convert(shares[b], target_.precision)) : shares[b];
    TensorReader parts(split(whole, row_counts(block), 0));
    for (const size_t weight : block.weights) weights[weight] = parts.one();
  }
  return weights;
}

Tensors Sharding::join(const Tensors& gradients) const {
  Tensors joined;
  for (const Block& block : blocks_) {
    Tensors parts;
    for (const size_t weight : block.weights) parts.push_back(gradients[weight]);
    if (const Dims counts = row_counts(block); counts.size() > parts.size()) {
      parts.push_back(full({parts[0].type(), {counts.back(), parts[0].dim(1)}}, 0));
    }
    joined.push_back(concatenate(parts, 0));
  }
  return joined;
}

Gradients Sharding::exchange(Tensors blocks, const Tensor& loss) const {
  Tensors matrices, vectors;
  for (Tensor& block : blocks) {
    // Even on one device, so that a step overflows fp16 however it is divided.
    if (block.rank() == 2) block = widen(reduce_scatter(convert(block, target_.precision)));
    (block.rank() == 2 ? matrices : vectors).push_back(block);
  }
  TensorReader totals(all_reduce(concat({{loss, sum_of_squares(matrices)}, vectors})));
  Gradients summed{.loss = totals.one(), .squares = totals.one(), .blocks = blocks};
  for (Tensor& block : summed.blocks) {
    if (block.rank() == 2) continue;
    block = totals.one();
    summed.squares = summed.squares + sum_of_squares({block});
  }
  return summed;
}

std::vector<Array> Sharding::share_out(const Block& block,
                                       const std::function<Array(size_t)>& read) const {
  std::vector<Array> parts;
  for (const size_t weight : block.weights) parts.push_back(read(weight));
  const Array whole = joined(block.whole, parts);
  const int64_t stride = block.is_matrix() ? block.share.elements() : 0;
  std::vector<Array> shares;
  for (int device = 0; device < target_.replicas; ++device) {
    shares.push_back(whole.part(device * stride, block.share.dims));
  }
  return shares;
}

std::function<Array(size_t)> Sharding::collector(
    std::function<std::vector<Array>(size_t)> read) const {
  return [this, read = std::move(read), held = std::map<size_t, Array>()](size_t weight) mutable {
    const Place& place = places_[weight];
    const Block& block = blocks_[place.block];
    if (!held.contains(place.block)) held[place.block] = joined(block.whole, read(place.block));
    Array value = held[place.block].part(place.first, specs_[weight].dims);
    if (weight == block.weights.back()) held.erase(place.block);
    return value;
  };
}

}  // namespace octavo
