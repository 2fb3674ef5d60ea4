#include "step/sharding.h"

#include <algorithm>
#include <map>

#include "base/arithmetic.h"
#include "graph/collectives.h"
#include "graph/fused_update.h"
#include "graph/ops.h"

namespace octavo {
namespace {

// The rows of each of a block's weights, and then those added, if any.
Dims row_counts(const Block& block) {
  Dims counts;
  int64_t added = block.whole.dims[0];
  for (const Parameter& weight : block.weights) added -= counts.emplace_back(weight.dims[0]);
  if (added > 0) counts.push_back(added);
  return counts;
}

}  // namespace

Named<Tensor> Block::parts(const Tensor& all) const {
  TensorReader pieces(split(all, row_counts(*this), 0));
  Named<Tensor> named;
  for (const Parameter& weight : weights) named.add(weight.name, pieces.one());
  return named;
}

Sharding::Sharding(const Parameters& parameters, const Target& target) : target_(target) {
  std::optional<size_t> last_matrix;  // Its block.
  for (const Parameter& weight : parameters.values()) {
    if (weight.rule.is_frozen) continue;
    const auto can_take = [&](const Block& block) {
      const bool are_vectors = !weight.is_matrix() && !block.is_matrix();
      return has_copies() && block.rule() == weight.rule &&
             block.weights[0].stack == weight.stack && (are_vectors || !weight.stack.empty());
    };
    auto block = std::ranges::find_if(blocks_, can_take);
    if (target.joins_work() && weight.continues_product && weight.stack.empty() && last_matrix &&
        blocks_[*last_matrix].rule() == weight.rule) {
      block = blocks_.begin() + static_cast<int64_t>(*last_matrix);
    }
    if (block == blocks_.end()) {
      block = blocks_.insert(block, {.whole = {DType::kF32, weight.dims}});
      block->whole.dims[0] = 0;
    }
    const auto index = static_cast<size_t>(block - blocks_.begin());
    places_.add(weight.name, {index, block->whole.elements(), weight.dims});
    if (weight.is_matrix()) last_matrix = index;
    block->weights.push_back(weight);
    block->whole.dims[0] += weight.dims[0];
  }
  for (Block& block : blocks_) {
    const int64_t sharers = block.is_matrix() ? target.replicas : 1;
    block.share = block.whole;
    block.share.dims[0] = divide_up(block.whole.dims[0], sharers);
    block.whole.dims[0] = block.share.dims[0] * sharers;
  }
}

Named<Shape> Sharding::shapes(Shape Block::*part) const {
  Named<Shape> all;
  for (const Block& block : blocks_) all.add(block.name(), block.*part);
  return all;
}

Named<Tensor> Sharding::round(const Named<Tensor>& shares) const {
  Named<Tensor> rounded;
  for (const auto& [name, share] : shares) {
    rounded.add(name, share.rank() == 2 ? convert(share, target_.precision) : share);
  }
  return rounded;
}

Named<Tensor> Sharding::gather(const Named<Tensor>& shares) const {
  Named<Tensor> weights;
  for (const Block& block : blocks_) {
    const Tensor& share = shares[block.name()];
    weights.add(
        block.parts(block.is_matrix() ? all_gather(convert(share, target_.precision)) : share));
  }
  return weights;
}

Named<Tensor> Sharding::join(const Named<Tensor>& gradients) const {
  Named<Tensor> joined;
  for (const Block& block : blocks_) {
    Tensors parts;
    for (const Parameter& weight : block.weights) parts.push_back(gradients[weight.name]);
    if (const Dims counts = row_counts(block); counts.size() > parts.size()) {
      parts.push_back(full({parts[0].type(), {counts.back(), parts[0].dim(1)}}, 0));
    }
    joined.add(block.name(), concatenate(parts, 0));
  }
  return joined;
}

Gradients Sharding::exchange(const Named<Tensor>& blocks, const Tensor& loss) const {
  Named<Tensor> matrices, vectors;
  for (const auto& [name, block] : blocks) {
    // Even on one device, so that a step overflows fp16 however it is divided.
    if (block.rank() == 2) {
      matrices.add(name, widen(reduce_scatter(convert(block, target_.precision))));
    }
    if (block.rank() != 2) vectors.add(name, block);
  }
  TensorReader totals(
      all_reduce(concat({{loss, sum_of_squares(matrices.values())}, vectors.values()})));
  Gradients summed{.loss = totals.one(), .squares = totals.one(), .blocks = matrices};
  for (const auto& [name, vector] : vectors.naming(totals.rest())) {
    summed.blocks.add(name, vector);
    summed.squares = summed.squares + sum_of_squares({vector});
  }
  return summed;
}

std::vector<Array> Sharding::share_out(const Block& block,
                                       const std::function<Array(const Parameter&)>& read) const {
  std::vector<Array> parts;
  for (const Parameter& weight : block.weights) parts.push_back(read(weight));
  const Array whole = joined(block.whole, parts);
  const int64_t stride = block.is_matrix() ? block.share.elements() : 0;
  std::vector<Array> shares;
  for (int device = 0; device < target_.replicas; ++device) {
    shares.push_back(whole.part(device * stride, block.share.dims));
  }
  return shares;
}

std::function<Array(const std::string&)> Sharding::collector(
    std::function<std::vector<Array>(const Block&)> read) const {
  return [this, read = std::move(read),
          held = std::map<size_t, Array>()](const std::string& weight) mutable {
    const Place& place = places_[weight];
    const Block& block = blocks_[place.block];
    if (!held.contains(place.block)) held[place.block] = joined(block.whole, read(block));
    Array value = held[place.block].part(place.first, place.dims);
    if (weight == block.weights.back().name) held.erase(place.block);
    return value;
  };
}

}  // namespace octavo
