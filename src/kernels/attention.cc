#include "kernels/attention.h"

#include <vector>

#include "graph/dropout_hash.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention.cc"
#include <hwy/foreach_target.h>  // Must come before any other header of Highway.

#include "kernels/attention-inl.h"

HWY_BEFORE_NAMESPACE();
namespace octavo::kernels::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<uint32_t> kU32;

// So many queries are taken at a time, and their scores stay in the cache.
constexpr int64_t kGroupQueries = 48;

// A number for each key and query. A key's are a row, padded to whole vectors, so that each query
// has a lane to itself, and no sum or maximum over the keys has to cross lanes.
struct Table {
  float* data;
  int64_t keys, queries, stride;

  Table(Scratch& memory, const Run& keys, const Run& queries)
      : data(memory.floats(keys.count * round_up(queries.count, kLanes))),
        keys(keys.count),
        queries(queries.count),
        stride(round_up(queries.count, kLanes)) {}

  float* at(int64_t key, int64_t query) const { return data + key * stride + query; }
  View view() const { return {data, keys, queries, stride, 1}; }
  Result result() const { return {data, stride, stride}; }
};

// Turns the scores of a vector of queries into e^(scale * score), up to a factor for each query.
// Returns the inverse of their sums.
HWY_INLINE Floats exponentiate(const Table scores, int64_t query, float scale) {
  Floats most = load(scores.at(0, query));
  for (int64_t k = 1; k < scores.keys; ++k) most = hn::Max(most, load(scores.at(k, query)));
  Floats total = hn::Zero(kF32);
  for (int64_t k = 0; k < scores.keys; ++k) {
    const Floats weight = exp_or_zero((load(scores.at(k, query)) - most) * splat(scale));
    store(weight, scores.at(k, query));
    total += weight;
  }
  return splat(1) / total;
}

// Turns g, the gradient of the dropped weights, into that of the scores:
// scale * (dropped g - weight sum(dropped g)).
void through_softmax(const Table weights, const Table dropped, const Table g, float scale) {
  for (int64_t q = 0; q < g.queries; q += kLanes) {
    const auto weighted = [&](int64_t k)
                              HWY_ATTR { return load(dropped.at(k, q)) * load(g.at(k, q)); };
    Floats total = hn::Zero(kF32);
    for (int64_t k = 0; k < g.keys; ++k) total += weighted(k);
    for (int64_t k = 0; k < g.keys; ++k) {
      store(hn::NegMulAdd(load(weights.at(k, q)), total, weighted(k)) * splat(scale), g.at(k, q));
    }
  }
}

// One head of one example.
class Head {
 public:
  Head(const Attention& in, const Block& block, int64_t head)
      : in_(in), block_(block), head_(head), multipliers_(block.keys.count) {
    const auto first = static_cast<uint32_t>(head * dropout_hash::kHeadStride);
    for (uint32_t k = 0; k < multipliers_.size(); ++k) {
      multipliers_[k] = dropout_hash::multiplier(first + k);
    }
  }

  void forward(float* out) const {
    for_each_group([&](const Block& group, const Table& /*weights*/, const Table& dropped) {
      product(dropped.view().transposed(), view(in_.v, group.keys), result(out, group.queries));
    });
  }

  void backward(const AttentionGradient& d) const {
    for (int64_t key = block_.keys.first; key < block_.keys.end(); ++key) {
      for (float* sums : {d.dk, d.dv}) std::fill_n(result(sums, {key, 1}).data, in_.size, 0.0F);
    }
    for_each_group([&](const Block& group, const Table& weights, const Table& dropped) {
      thread_local Scratch memory;
      const auto& [queries, keys] = group;
      const Table g(memory, keys, queries);
      product(dropped.view(), view(d.d_out, queries), result(d.dv, keys).added_to_itself());
      product(view(in_.v, keys), view(d.d_out, queries).transposed(), g.result());
      through_softmax(weights, dropped, g, in_.scale);
      product(g.view().transposed(), view(in_.k, keys), result(d.dq, queries));
      product(g.view(), view(in_.q, queries), result(d.dk, keys).added_to_itself());
      for_each_tile(group, g, [&](const RelativeTile& tile, Grid<float> part) {
        tile.add_gradient(part, d);
      });
    });
  }

 private:
  View view(const float* x, const Run& slots) const { return head_view(in_, head_, x, slots); }
  Result result(float* x, const Run& slots) const { return head_result(in_, head_, x, slots); }

  // Calls `body` with some queries and the keys that they reach, and with their attention weights
  // before and after dropout.
  template <class Body>
  void for_each_group(const Body& body) const {
    thread_local Scratch weights_memory, dropped_memory;
    for (int64_t first = block_.queries.first; first < block_.queries.end();
         first += kGroupQueries) {
      const Run queries = block_.queries.part(first, kGroupQueries);
      const Block group{queries, keys_in_reach(queries)};
      const Table weights(weights_memory, group.keys, queries);
      const Table dropped(dropped_memory, group.keys, queries);
      product(view(in_.k, group.keys), view(in_.q, queries).transposed(), weights.result());
      for_each_tile(group, weights,
                    [](const RelativeTile& tile, Grid<float> part) { tile.add_to(part); });
      if (in_.reach > 0) hide_beyond_reach(group, weights);
      for (int64_t q = 0; q < queries.count; q += kLanes) weigh(group, q, weights, dropped);
      body(group, weights, dropped);
    }
  }

  // Calls `body` with each tile of the group and its part of `table`, if there are relative terms.
  template <class Body>
  void for_each_tile(const Block& group, const Table& table, const Body& body) const {
    for (int64_t k = 0; in_.distances > 0 && k < group.keys.count; k += kGroupQueries) {
      const Block tile{group.queries, group.keys.part(group.keys.first + k, kGroupQueries)};
      body(RelativeTile(in_, head_, tile), Grid<float>{table.at(k, 0), table.stride, 1});
    }
  }

  // The key at a query's own position.
  int64_t key_at(int64_t query) const { return query - block_.queries.first + block_.keys.first; }

  Run keys_in_reach(const Run& queries) const {
    if (in_.reach == 0) return block_.keys;
    const int64_t first = std::max(key_at(queries.first) - in_.reach, block_.keys.first);
    return block_.keys.part(first, key_at(queries.end()) + in_.reach - first);
  }

  void hide_beyond_reach(const Block& group, const Table& scores) const {
    constexpr float kHidden = -1e30F;
    for (int64_t k = 0; k < scores.keys; ++k) {
      const int64_t opposite = group.keys.first + k - key_at(group.queries.first);
      const auto from = [&](int64_t q) {
        return scores.at(k, std::clamp<int64_t>(q, 0, scores.queries));
      };
      std::fill(from(0), from(opposite - in_.reach), kHidden);
      std::fill(from(opposite + in_.reach + 1), from(scores.queries), kHidden);
    }
  }

  // Softmax and dropout, for a vector of queries from the group's `q`.
  void weigh(const Block& group, int64_t q, const Table weights, const Table dropped) const {
    std::array<uint32_t, kLanes> padded{};
    const Run queries = group.queries.part(group.queries.first + q, kLanes);
    std::copy_n(in_.dropout_keys + queries.first, queries.count, padded.begin());
    const auto dropout_keys = hn::LoadU(kU32, padded.data());
    const auto threshold = hn::Set(kU32, dropout_hash::threshold(in_.dropout_rate));
    const uint32_t* multipliers = &multipliers_[group.keys.first - block_.keys.first];
    const Floats share = exponentiate(weights, q, in_.scale),
                 gain = splat(1 / (1 - in_.dropout_rate));
    for (int64_t k = 0; k < weights.keys; ++k) {
      const Floats weight = load(weights.at(k, q)) * share;
      const auto drops = dropout_keys * hn::Set(kU32, multipliers[k]) < threshold;
      store(weight, weights.at(k, q));
      store(hn::IfThenZeroElse(hn::RebindMask(kF32, drops), weight * gain), dropped.at(k, q));
    }
  }

  const Attention& in_;
  Block block_;
  int64_t head_;
  std::vector<uint32_t> multipliers_;  // Dropout's, for each key.
};

void forward_head(const Attention& in, const Block& block, int64_t head, float* out) {
  Head(in, block, head).forward(out);
}

void backward_head(const Attention& in, const Block& block, int64_t head,
                   const AttentionGradient& d) {
  Head(in, block, head).backward(d);
}

}  // namespace
}  // namespace octavo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace octavo::kernels {

HWY_EXPORT(forward_head);
HWY_EXPORT(backward_head);

void attention(const Attention& in, float* out, const Workers& workers) {
  const std::vector<Block> blocks = find_blocks(in);
  zero_outside(blocks, &Block::queries, in.rows * in.queries, in.heads * in.size, out);
  workers.for_each(std::ssize(blocks) * in.heads, [&](int64_t task) {
    HWY_DYNAMIC_DISPATCH(forward_head)(in, blocks[task / in.heads], task % in.heads, out);
  });
}

void attention_gradient(const Attention& in, const AttentionGradient& d, const Workers& workers) {
  const std::vector<Block> blocks = find_blocks(in);
  zero_outside(blocks, &Block::queries, in.rows * in.queries, in.heads * in.size, d.dq);
  zero_outside(blocks, &Block::keys, in.rows * in.keys, in.heads * in.size, d.dk);
  zero_outside(blocks, &Block::keys, in.rows * in.keys, in.heads * in.size, d.dv);
  const auto backward = HWY_DYNAMIC_DISPATCH(backward_head);
  if (in.distances == 0) {
    return workers.for_each(std::ssize(blocks) * in.heads, [&](int64_t task) {
      backward(in, blocks[task / in.heads], task % in.heads, d);
    });
  }
  for (float* sums : {d.d_relative_keys, d.d_relative_queries}) {
    if (sums != nullptr) std::fill_n(sums, in.distances * in.heads * in.size, 0.0F);
  }
  if (d.d_bias != nullptr) std::fill_n(d.d_bias, in.distances * in.heads, 0.0F);
  // All examples add to a head's relative tables, so one task takes them in turn.
  workers.for_each(in.heads, [&](int64_t head) {
    for (const Block& block : blocks) backward(in, block, head, d);
  });
}

}  // namespace octavo::kernels
#endif
