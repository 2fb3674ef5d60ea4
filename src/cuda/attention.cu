// Attention within packed examples, after FlashAttention-2 (Dao, 2023): no score is ever stored.
//
// A block owns a tile of tokens in one head, and each of its warps holds 16 of them in registers.
// The tokens that they see pass through shared memory, a tile at a time. Since a token is seen by
// those that it sees, the same walk serves the queries and, for the gradient, the keys. No two
// blocks add to one number, so a result has the same bytes every time.
//
// Constants: kTile, kHeads, kSize (of a head), kReach, kScale (of the scores), kRate, and for
// Distances, kSides, kFarthest and kDistances.
#include "cuda/tiles.cuh"
#include "graph/dropout_hash.h"

namespace hash = octavo::dropout_hash;

constexpr float kKept = 1 / (1 - kRate);
// On one multiprocessor, which limits a thread's registers. These were the fastest on an H100.
constexpr int kBlocksAtOnce = kSize <= 64 ? 4 : 1, kGradientBlocksAtOnce = kSize <= 64 ? 3 : 1;

enum Part { kQuery, kKey, kValue };

// What is known of a token, as a query and as a key.
struct Token {
  int first, end;            // Of the tokens that it sees. An empty one sees none.
  unsigned key, multiplier;  // For dropout.
  float log_total;           // To base 2, of its weights before they are normalised.

  bool sees(int other) const { return first <= other && other < end; }
};

// To base 2.
inline float score(float product) { return product * (kScale * 1.44269504F); }

inline float dropout(const Token& query, const Token& key) {
  return kRate > 0 && query.key * key.multiplier < hash::threshold(kRate) ? 0 : kKept;
}

// What is added to the product of two tokens for the distance between them. Queries have such terms
// if kSides is 1, and keys too if it is 2. Arrays of them are [kSides, kHeads, tokens, kDistances],
// where a token's column kFarthest + d is for the token that lies d after it.
template <Part kPart>
struct Distances {
  static_assert(kDistances % 8 == 0);
  static constexpr bool kAreThere = kPart < kSides;

  static long long place(int token, int other) {
    const long long row = static_cast<long long>(kPart * kHeads + head()) * tokens() + token;
    return row * kDistances + kFarthest + other - token;
  }
  static float read(const Narrow* terms, int token, int other) {
    return kAreThere ? unpack(terms[place(token, other)]).x : 0;
  }
  static void write(Narrow* terms, int token, int other, float value) {
    if (kAreThere) terms[place(token, other)] = static_cast<Narrow>(pack(value, 0));
  }
  // Those of the block's tokens. The barriers in `walk` put this before any write.
  static void clear(Narrow* terms) {
    if (!kAreThere) return;
    auto* eights =
        reinterpret_cast<uint4*>(terms + place(block_first(), block_first() - kFarthest));
    for (int i = threadIdx.x; i < kTile * kDistances / 8; i += kThreads) eights[i] = {};
  }
};

struct Inputs {
  const Pair* qkv;     // [tokens, 3, kWidth], as the product left them.
  const float2* bias;  // [3, kWidth]
  const int2* spans;   // [tokens]: the first token of its example, and the end.
  const unsigned* dropout_keys;
  const Narrow* terms;  // Of Distances.

  // The keys' bias would add the same to all of a query's scores, so it is left out.
  template <Part kPart>
  Columns<kPart != kKey> part() const {
    const int first = kPart * kWidth / 2 + head() * kPairs;
    return {qkv + first, 3 * kWidth / 2, bias + first};
  }
  auto queries() const { return part<kQuery>(); }
  auto keys() const { return part<kKey>(); }
  auto values() const { return part<kValue>(); }

  Token token(int index) const {
    const int2 span = spans[index];
    return {.first = max(span.x, index - kReach),
            .end = min(span.y, index + kReach + 1),
            .key = dropout_keys[index],
            .multiplier = hash::multiplier(head() * hash::kHeadStride + index - span.x)};
  }

  // To the products of this warp's tokens, which are of kPart, with the 16 from `first` on.
  template <Part kPart>
  void add_terms(Square& products, const Token (&own)[2], int first) const {
    constexpr Part kOther = kPart == kQuery ? kKey : kQuery;
    if constexpr (kSides > 0) {
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const int token = block_first() + row_of(i / 2 % 2), column = first + column_of(i / 4, i);
        const int other =
            own[i / 2 % 2].sees(column) ? column : token;  // It must lie in the array.
        products[i / 4][i % 4] += Distances<kPart>::read(terms, token, other) +
                                  Distances<kOther>::read(terms, other, token);
      }
    }
  }
};

// What a block holds of the tokens that its own ones see.
struct alignas(16) Others {
  Tile left, right;
  Token tokens[kTile];
  float shifts[kTile];  // A query's result, times that result's gradient.
};

// Calls visit(first, at) for each 16 tokens that this warp's may see. They lie from `at` on in the
// tile that begins at the token `first`. fetch(first, end) starts to read a tile, and gives a
// function that stores it.
template <class Fetch, class Visit>
void walk(const Inputs& in, Fetch fetch, Visit visit) {
  const int own = block_first() + warp_first();
  const int seen_first = in.token(own).first, seen_end = in.token(own + kOwn - 1).end;
  const int end = in.token(block_first() + kTile - 1).end;
  for (int first = in.token(block_first()).first; first < end; first += kTile) {
    const auto store = fetch(first, end);
    __syncthreads();
    store();
    __syncthreads();
    if (first + 16 > seen_first && first + kTile - 16 < seen_end) {
#pragma unroll
      for (int at = 0; at < kTile; at += 16) visit(first, at);  // With no branch, they overlap.
    } else {
      for (int at = 0; at < kTile && first + at < seen_end; at += 16) {
        if (first + at + 16 > seen_first) visit(first, at);
      }
    }
  }
}

// A `fetch` for walk, of keys and values.
inline auto keys_and_values(const Inputs& in, Others& others) {
  return [&](int first, int end) {
    const Load keys = in.keys().fetch(first, end), values = in.values().fetch(first, end);
    const Token token = in.token(min(first + described(), end - 1));
    return [=, &in, &others] {
      in.keys().store(keys, others.left);
      in.values().store(values, others.right);
      if (threadIdx.x < kTile) others.tokens[threadIdx.x] = token;
    };
  };
}

// results: [tokens, kWidth], log_totals: [kHeads, tokens]
extern "C" __global__ void __launch_bounds__(kThreads, kBlocksAtOnce)
    attention(const Pair* qkv, const float2* bias, const int2* spans, const unsigned* keys,
              const Narrow* terms, Pair* results, float* log_totals) {
  constexpr float kLowest = -1e30F;
  __shared__ Others others;
  const Inputs in{qkv, bias, spans, keys, terms};
  const Token own[] = {in.token(block_first() + row_of(0)), in.token(block_first() + row_of(1))};
  Operand queries;
  in.queries().read_own(queries);

  // Weights are taken relative to the highest score so far.
  float highest[] = {kLowest, kLowest}, totals[2] = {};
  Sums sums = {};
  walk(in, keys_and_values(in, others), [&](int first, int at) {
    Square weights = {};
    add_products(weights, queries, others.left, at);
    in.add_terms<kQuery>(weights, own, first + at);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float high = highest[half];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        float& weight = weights[i / 2][2 * half + i % 2];
        weight = own[half].sees(first + at + column_of(i / 2, i)) ? score(weight) : 2 * kLowest;
        high = fmaxf(high, weight);
      }
      high = fmaxf(high, exchange(high, 1));
      high = fmaxf(high, exchange(high, 2));
      const float fade = power_of_two(highest[half] - high);
      highest[half] = high;
      totals[half] *= fade;
      scale_row(sums, half, fade);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        float& weight = weights[i / 2][2 * half + i % 2];
        weight = power_of_two(weight - high);
        totals[half] += weight;
        weight *= dropout(own[half], others.tokens[at + column_of(i / 2, i)]);
      }
    }
    add_weighted(sums, weights, others.right, at);
  });

#pragma unroll
  for (int half = 0; half < 2; ++half) {
    float total = totals[half] + exchange(totals[half], 1);
    total = fmaxf(total + exchange(total, 2), 1);  // Only an empty token has less.
    scale_row(sums, half, 1 / total);
    if (lane() % 4 == 0) {
      log_totals[head() * tokens() + block_first() + row_of(half)] = highest[half] + log2f(total);
    }
  }
  write_own(sums, results + head() * kPairs, kWidth / 2);
}

struct Backward {
  Inputs in;
  Columns<false> results, d_results;
  const float* log_totals;
  Pair* d_qkv;
  float2* d_bias;  // [tokens / kOwn, 3, kWidth]: each warp's part.
  Narrow* d_terms;

  Token query(int index) const {
    Token token = in.token(index);
    token.log_total = log_totals[head() * tokens() + index];
    return token;
  }

  static float times(Pair y, Pair dy) {
    return unpack(y).x * unpack(dy).x + unpack(y).y * unpack(dy).y;
  }

  // Those of this thread's two rows.
  void find_shifts(const Operand& dy, float (&shifts)[2]) const {
    Operand y;
    results.read_own(y);
#pragma unroll
    for (int i = 0; i < kSize / 4; ++i) shifts[i % 2] += times(y[i / 4][i % 4], dy[i / 4][i % 4]);
#pragma unroll
    for (float& shift : shifts) {
      shift += exchange(shift, 1);
      shift += exchange(shift, 2);
    }
  }

  static void store_shifts(const Load& results, const Load& d_results, Others& others) {
#pragma unroll
    for (int i = 0; i < kCarried; ++i) {
      const uint4 y = results.rows[i], dy = d_results.rows[i];
      float shift = times(y.x, dy.x) + times(y.y, dy.y) + times(y.z, dy.z) + times(y.w, dy.w);
#pragma unroll
      for (int bit = 1; bit < kAcross; bit *= 2) shift += exchange(shift, bit);
      if (Load::column() == 0) others.shifts[Load::row(i)] = shift;
    }
  }

  // A `fetch` for walk, of queries and their results' gradients.
  auto queries(Others& others) const {
    return [&](int first, int end) {
      const Load queries = in.queries().fetch(first, end);
      const Load y = results.fetch(first, end), dy = d_results.fetch(first, end);
      const Token token = query(min(first + described(), end - 1));
      return [=, this, &others] {
        in.queries().store(queries, others.left);
        d_results.store(dy, others.right);
        store_shifts(y, dy, others);
        if (threadIdx.x < kTile) others.tokens[threadIdx.x] = token;
      };
    };
  }

  void write(Part part, const Sums& gradient) const {
    const int first = part * kWidth / 2 + head() * kPairs, stride = 3 * kWidth / 2;
    write_own(gradient, d_qkv + first, stride);
    float2* own_bias = d_bias + (block_first() + warp_first()) / kOwn * stride + first;
#pragma unroll
    for (int i = 0; i < kSize / 8; ++i) {
      float2 sum = {gradient[i][0] + gradient[i][2], gradient[i][1] + gradient[i][3]};
#pragma unroll
      for (int bit = 4; bit < 32 && part != kKey; bit *= 2) {
        sum = {sum.x + exchange(sum.x, bit), sum.y + exchange(sum.y, bit)};
      }
      if (lane() < 4) own_bias[4 * i + lane()] = part == kKey ? float2{} : sum;
    }
  }

  // Finds the gradient of the block's keys and values, or else of its queries.
  template <bool kOwnsKeys>
  void run(Others& others) const {
    constexpr Part kPart = kOwnsKeys ? kKey : kQuery;
    Distances<kPart>::clear(d_terms);
    Operand left, right;
    float shifts[2] = {};
    const Token own[] = {query(block_first() + row_of(0)), query(block_first() + row_of(1))};
    if constexpr (kOwnsKeys) {
      in.keys().read_own(left);
      in.values().read_own(right);
    } else {
      in.queries().read_own(left);
      d_results.read_own(right);
      find_shifts(right, shifts);
    }

    Sums d_left = {}, d_right = {};
    const auto visit = [&](int first, int at) {
      Square weights = {}, d = {};
      add_products(weights, left, others.left, at);
      add_products(d, right, others.right, at);
      in.add_terms<kPart>(weights, own, first + at);
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const int other = at + column_of(i / 4, i);
        const Token& mine = own[i / 2 % 2];
        const Token& query = kOwnsKeys ? others.tokens[other] : mine;
        const float kept = dropout(query, kOwnsKeys ? mine : others.tokens[other]);
        float& weight = weights[i / 4][i % 4];
        weight = mine.sees(first + other) ? power_of_two(score(weight) - query.log_total) : 0;
        const float shift = kOwnsKeys ? others.shifts[other] : shifts[i / 2 % 2];
        d[i / 4][i % 4] = kScale * weight * (kept * d[i / 4][i % 4] - shift);
        weight *= kept;
        if (mine.sees(first + other)) {
          Distances<kPart>::write(d_terms, block_first() + row_of(i / 2 % 2), first + other,
                                  d[i / 4][i % 4]);
        }
      }
      add_weighted(d_left, d, others.left, at);
      if (kOwnsKeys) add_weighted(d_right, weights, others.right, at);
    };
    if constexpr (kOwnsKeys) {
      walk(in, queries(others), visit);
    } else {
      walk(in, keys_and_values(in, others), visit);
    }
    write(kPart, d_left);
    if (kOwnsKeys) write(kValue, d_right);
  }
};

extern "C" __global__ void __launch_bounds__(kThreads, kGradientBlocksAtOnce)
    attention_gradient(const Pair* qkv, const float2* bias, const int2* spans, const unsigned* keys,
                       const Narrow* terms, const Pair* results, const float* log_totals,
                       const Pair* d_results, Pair* d_qkv, float2* d_bias, Narrow* d_terms) {
  __shared__ Others others;
  const Backward backward{{qkv, bias, spans, keys, terms},
                          in_head(results),
                          in_head(d_results),
                          log_totals,
                          d_qkv,
                          d_bias,
                          d_terms};
  if (blockIdx.x == 0) {
    backward.run<true>(others);
  } else {
    backward.run<false>(others);
  }
}
