// Attention within packed examples, after FlashAttention-2 (Dao, 2023): no score is ever stored.
//
// A block owns a tile of tokens in one head, and each of its warps holds 16 of them in registers.
// The tokens that they see pass through shared memory, a tile at a time. Since a token is seen by
// those that it sees, the same walk serves the queries and, for the gradient, the keys. No two
// blocks add to one number, so a result has the same bytes every time.
//
// Constants: kTile, kHeads, kSize (of a head), kReach, kScale (of the scores) and kRate.
#include "cuda/instructions.cuh"
#include "graph/dropout_hash.h"

namespace hash = octavo::dropout_hash;

constexpr int kOwn = 16;  // Tokens of a warp.
constexpr int kThreads = 32 * kTile / kOwn;
constexpr int kPairs = kSize / 2;
constexpr int kWidth = kHeads * kSize;
constexpr float kKept = 1 / (1 - kRate);

enum Part { kQuery, kKey, kValue };

// [tokens, kSize]. The spare columns put the rows that are read together into different banks.
using Tile = Pair[kTile][kPairs + 4];
// A warp's matrices, as multiply_add takes them.
using Operand = Pair[kSize / 16][4];  // [kOwn, kSize]
using Sums = float[kSize / 8][4];     // [kOwn, kSize]
using Square = float[2][4];           // [kOwn, 16]

inline int lane() { return threadIdx.x % 32; }
inline int tokens() { return gridDim.x * kTile; }
inline int head() { return blockIdx.y; }
inline int block_first() { return blockIdx.x * kTile; }
inline int warp_first() { return threadIdx.x / 32 * kOwn; }  // Within the tile.
// A thread holds parts of two rows, 0 and 1. These tell where its element [block][i] lies.
inline int row_of(int half) { return warp_first() + 8 * half + lane() / 4; }
inline int column_of(int block, int i) { return 8 * block + 2 * (lane() % 4) + i % 2; }

// What is known of a token, as a query and as a key.
struct Token {
  int first, end;            // Of the tokens that it sees. An empty one sees none.
  unsigned key, multiplier;  // For dropout.
  float log_total;           // To base 2, of its weights before they are normalised.
  float shift;               // Its result, times that result's gradient.

  bool sees(int other) const { return first <= other && other < end; }
};

// Both passes compute a score here, to base 2. This is the place for a bias by distance.
inline float score(float product) { return product * (kScale * 1.44269504F); }

inline float dropout(const Token& query, const Token& key) {
  return kRate > 0 && query.key * key.multiplier < hash::threshold(kRate) ? 0 : kKept;
}

// This head's columns of an array with a row for each token, to which a bias may be due.
struct Columns {
  const Pair* pairs;
  int stride;
  const float2* bias = nullptr;

  const Pair* row(int token) const { return pairs + static_cast<long long>(token) * stride; }

  Pair biased(Pair pair, int column) const {
    if (bias == nullptr) return pair;
    const float2 x = unpack(pair);
    return pack(x.x + bias[column].x, x.y + bias[column].y);
  }

  void read_own(Operand& own) const {
#pragma unroll
    for (int i = 0; i < kSize / 4; ++i) {
      const int column = 4 * (i / 2) + lane() % 4;
      own[i / 4][i % 4] = biased(row(block_first() + row_of(i % 2))[column], column);
    }
  }

  void read_tile(int first, Tile& tile) const {
    constexpr int kAcross = kPairs / 4;
    const int column = 4 * (threadIdx.x % kAcross);
#pragma unroll
    for (int above = 0; above < kTile; above += kThreads / kAcross) {
      const int i = above + threadIdx.x / kAcross;
      const auto four = *reinterpret_cast<const uint4*>(row(min(first + i, tokens() - 1)) + column);
      *reinterpret_cast<uint4*>(&tile[i][column]) = {
          biased(four.x, column), biased(four.y, column + 1), biased(four.z, column + 2),
          biased(four.w, column + 3)};
    }
  }
};

inline Columns in_head(const Pair* array) { return {array + head() * kPairs, kWidth / 2}; }

struct Inputs {
  const Pair* qkv;     // [tokens, 3, kWidth], as the product left them.
  const float2* bias;  // [3, kWidth]
  const int2* spans;   // [tokens]: the first token of its example, and the end.
  const unsigned* keys;

  Columns operator[](Part part) const {
    const int first = part * kWidth / 2 + head() * kPairs;
    return {qkv + first, 3 * kWidth / 2, bias + first};
  }

  Token token(int index) const {
    const int2 span = spans[index];
    return {.first = max(span.x, index - kReach),
            .end = min(span.y, index + kReach + 1),
            .key = keys[index],
            .multiplier = hash::multiplier(head() * hash::kHeadStride + index - span.x)};
  }
};

// Where this lane points load_matrices, for 16 tokens and 16 columns of a tile.
inline const Pair* corner(const Tile& tile, int first, int columns) {
  return &tile[first + lane() % 8 + lane() / 16 * 8][8 * columns + lane() / 8 % 2 * 4];
}

// Adds the product of each own token with each of 16 in the tile.
inline void add_products(Square& products, const Operand& own, const Tile& tile, int first) {
#pragma unroll
  for (int i = 0; i < kSize / 16; ++i) {
    Pair b[4];
    load_matrices<false>(b, corner(tile, first, i));
    multiply_add(products[0], own[i], b[0], b[1]);
    multiply_add(products[1], own[i], b[2], b[3]);
  }
}

// Adds, for each own token, those 16 by its weights.
inline void add_weighted(Sums& sums, const Square& weights, const Tile& tile, int first) {
  const Pair a[] = {pack(weights[0][0], weights[0][1]), pack(weights[0][2], weights[0][3]),
                    pack(weights[1][0], weights[1][1]), pack(weights[1][2], weights[1][3])};
#pragma unroll
  for (int i = 0; i < kSize / 16; ++i) {
    Pair b[4];
    load_matrices<true>(b, corner(tile, first, i));
    multiply_add(sums[2 * i], a, b[0], b[2]);
    multiply_add(sums[2 * i + 1], a, b[1], b[3]);
  }
}

// What a block holds of the tokens that its own ones see.
struct alignas(16) Others {
  Tile left, right;
  Token tokens[kTile];
};

// Calls visit(first, at) for each 16 tokens that this warp's may see. They lie from `at` on in
// `others`, whose tile begins at the token `first`. describe(index) gives a Token.
template <class Describe, class Visit>
void walk(const Inputs& in, Others& others, const Columns& left, const Columns& right,
          Describe describe, Visit visit) {
  const int own = block_first() + warp_first();
  const int seen_first = in.token(own).first, seen_end = in.token(own + kOwn - 1).end;
  const int end = in.token(block_first() + kTile - 1).end;
  for (int first = in.token(block_first()).first; first < end; first += kTile) {
    __syncthreads();
    left.read_tile(first, others.left);
    right.read_tile(first, others.right);
    if (const int i = threadIdx.x; i < kTile) {
      others.tokens[i] = describe(min(first + i, tokens() - 1));
    }
    __syncthreads();
    for (int at = 0; at < kTile && first + at < seen_end; at += 16) {
      if (first + at + 16 > seen_first) visit(first, at);
    }
  }
}

// `to` is this head's first column in an array of rows `stride` apart.
inline void write_own(const Sums& sums, Pair* to, long long stride) {
#pragma unroll
  for (int i = 0; i < kSize / 4; ++i) {
    const float* two = &sums[i / 2][i % 2 * 2];
    to[(block_first() + row_of(i % 2)) * stride + column_of(i / 2, 0) / 2] = pack(two[0], two[1]);
  }
}

inline void scale_row(Sums& sums, int half, float factor) {
#pragma unroll
  for (int i = 0; i < kSize / 4; ++i) sums[i / 2][2 * half + i % 2] *= factor;
}

// results: [tokens, kWidth], log_totals: [kHeads, tokens]
extern "C" __global__ void __launch_bounds__(kThreads)
    attention(const Pair* qkv, const float2* bias, const int2* spans, const unsigned* keys,
              Pair* results, float* log_totals) {
  constexpr float kLowest = -1e30F;
  __shared__ Others others;
  const Inputs in{qkv, bias, spans, keys};
  const Token own[] = {in.token(block_first() + row_of(0)), in.token(block_first() + row_of(1))};
  Operand queries;
  in[kQuery].read_own(queries);

  // Weights are taken relative to the highest score so far.
  float highest[] = {kLowest, kLowest}, totals[2] = {};
  Sums sums = {};
  const auto describe = [&](int index) { return in.token(index); };
  walk(in, others, in[kKey], in[kValue], describe, [&](int first, int at) {
    Square weights = {};
    add_products(weights, queries, others.left, at);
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
  Columns results, d_results;
  const float* log_totals;
  Pair* d_qkv;
  float2* d_bias;  // [tokens / kOwn, 3, kWidth]: each warp's part.

  Token query(int index) const {
    Token token = in.token(index);
    token.log_total = log_totals[head() * tokens() + index];
    const auto add = [&](Pair y, Pair dy) {
      token.shift += unpack(y).x * unpack(dy).x + unpack(y).y * unpack(dy).y;
    };
#pragma unroll
    for (int i = 0; i < kPairs / 4; ++i) {
      const uint4 y = reinterpret_cast<const uint4*>(results.row(index))[i];
      const uint4 dy = reinterpret_cast<const uint4*>(d_results.row(index))[i];
      add(y.x, dy.x), add(y.y, dy.y), add(y.z, dy.z), add(y.w, dy.w);
    }
    return token;
  }

  void write(Part part, const Sums& gradient) const {
    const int first = part * kWidth / 2 + head() * kPairs, stride = 3 * kWidth / 2;
    write_own(gradient, d_qkv + first, stride);
    float2* own_bias = d_bias + (block_first() + warp_first()) / kOwn * stride + first;
#pragma unroll
    for (int i = 0; i < kSize / 8; ++i) {
      float2 sum = {gradient[i][0] + gradient[i][2], gradient[i][1] + gradient[i][3]};
#pragma unroll
      for (int bit = 4; bit < 32; bit *= 2) {
        sum = {sum.x + exchange(sum.x, bit), sum.y + exchange(sum.y, bit)};
      }
      if (lane() < 4) own_bias[4 * i + lane()] = sum;
    }
  }

  // Finds the gradient of the block's keys and values, or else of its queries.
  template <bool kOwnsKeys>
  void run(Others& others) const {
    const auto describe = [&](int index) { return kOwnsKeys ? query(index) : in.token(index); };
    Operand left, right;
    in[kOwnsKeys ? kKey : kQuery].read_own(left);
    (kOwnsKeys ? in[kValue] : d_results).read_own(right);
    if (const int i = threadIdx.x; i < kTile) {
      others.tokens[i] = kOwnsKeys ? in.token(block_first() + i) : query(block_first() + i);
    }
    __syncthreads();
    const Token own[] = {others.tokens[row_of(0)], others.tokens[row_of(1)]};

    Sums d_left = {}, d_right = {};
    const auto visit = [&](int first, int at) {
      Square weights = {}, d = {};
      add_products(weights, left, others.left, at);
      add_products(d, right, others.right, at);
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const int other = at + column_of(i / 4, i);
        const Token& mine = own[i / 2 % 2];
        const Token& query = kOwnsKeys ? others.tokens[other] : mine;
        const float kept = dropout(query, kOwnsKeys ? mine : others.tokens[other]);
        float& weight = weights[i / 4][i % 4];
        weight = mine.sees(first + other) ? power_of_two(score(weight) - query.log_total) : 0;
        d[i / 4][i % 4] = kScale * weight * (kept * d[i / 4][i % 4] - query.shift);
        weight *= kept;
      }
      add_weighted(d_left, d, others.left, at);
      if (kOwnsKeys) add_weighted(d_right, weights, others.right, at);
    };
    walk(in, others, in[kOwnsKeys ? kQuery : kKey], kOwnsKeys ? d_results : in[kValue], describe,
         visit);
    write(kOwnsKeys ? kKey : kQuery, d_left);
    if (kOwnsKeys) write(kValue, d_right);
  }
};

extern "C" __global__ void __launch_bounds__(kThreads)
    attention_gradient(const Pair* qkv, const float2* bias, const int2* spans, const unsigned* keys,
                       const Pair* results, const float* log_totals, const Pair* d_results,
                       Pair* d_qkv, float2* d_bias) {
  __shared__ Others others;
  const Backward backward{
      {qkv, bias, spans, keys}, in_head(results), in_head(d_results), log_totals, d_qkv, d_bias};
  if (blockIdx.z == 0) {
    backward.run<true>(others);
  } else {
    backward.run<false>(others);
  }
}
