// The matrices of the attention kernel: tiles of tokens in shared memory, the 16 tokens that a warp
// holds in registers, and their products. It needs the constants kTile, kHeads and kSize.
#pragma once

#include "cuda/instructions.cuh"

constexpr int kOwn = 16;  // Tokens of a warp.
constexpr int kThreads = 32 * kTile / kOwn;
constexpr int kPairs = kSize / 2;
constexpr int kWidth = kHeads * kSize;

// [tokens, kSize]. The spare columns put the rows that are read together into different banks.
using Tile = Pair[kTile][kPairs + 4];
// A warp's matrices, as multiply_add takes them.
using Operand = Pair[kSize / 16][4];  // [kOwn, kSize]
using Sums = float[kSize / 8][4];     // [kOwn, kSize]
using Square = float[2][4];           // [kOwn, 16]

inline int lane() { return threadIdx.x % 32; }
// Blocks start in the order of their tokens, so those that share rows find them in the cache.
inline int tokens() { return gridDim.z * kTile; }
inline int head() { return blockIdx.y; }
inline int block_first() { return blockIdx.z * kTile; }
inline int warp_first() { return threadIdx.x / 32 * kOwn; }  // Within the tile.
// Which Token of a tile this thread reads.
inline int described() { return threadIdx.x % kTile; }
// A thread holds parts of two rows, 0 and 1. These tell where its element [block][i] lies.
inline int row_of(int half) { return warp_first() + 8 * half + lane() / 4; }
inline int column_of(int block, int i) { return 8 * block + 2 * (lane() % 4) + i % 2; }

// What a thread carries of a tile on its way to shared memory: 8 columns of a few rows.
constexpr int kAcross = kPairs / 4, kCarried = kTile * kAcross / kThreads;
struct Load {
  uint4 rows[kCarried];

  static int row(int i) { return (i * kThreads + threadIdx.x) / kAcross; }
  static int column() { return 4 * (threadIdx.x % kAcross); }
};

// This head's columns of an array with a row for each token, to which a bias may be due. That is
// known to the compiler, since a branch between two reads would make each wait for the last.
template <bool kHasBias>
struct Columns {
  const Pair* pairs;
  int stride;
  const float2* bias = nullptr;

  const Pair* row(int token) const { return pairs + static_cast<long long>(token) * stride; }

  Pair biased(Pair pair, int column) const {
    if (!kHasBias) return pair;
    const float2 x = unpack(pair), b = bias[column];
    return pack(x.x + b.x, x.y + b.y);
  }

  void read_own(Operand& own) const {
#pragma unroll
    for (int i = 0; i < kSize / 4; ++i) {
      const int column = 4 * (i / 2) + lane() % 4;
      own[i / 4][i % 4] = biased(row(block_first() + row_of(i % 2))[column], column);
    }
  }

  // The tile from the token `first` on. Its rows from `end` on repeat the one before.
  Load fetch(int first, int end) const {
    Load load;
#pragma unroll
    for (int i = 0; i < kCarried; ++i) {
      const Pair* from = row(min(first + Load::row(i), end - 1)) + Load::column();
      load.rows[i] = *reinterpret_cast<const uint4*>(from);
    }
    return load;
  }

  void store(const Load& load, Tile& tile) const {
    const int column = Load::column();
#pragma unroll
    for (int i = 0; i < kCarried; ++i) {
      const uint4 four = load.rows[i];
      *reinterpret_cast<uint4*>(&tile[Load::row(i)][column]) = {
          biased(four.x, column), biased(four.y, column + 1), biased(four.z, column + 2),
          biased(four.w, column + 3)};
    }
  }
};

inline Columns<false> in_head(const Pair* array) { return {array + head() * kPairs, kWidth / 2}; }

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

// `to` is this head's first column in an array of rows `stride` apart. Neighbouring lanes trade
// pairs, so that each write fills whole sectors of the memory.
inline void write_own(const Sums& sums, Pair* to, long long stride) {
  const int odd = lane() % 2;
#pragma unroll
  for (int i = 0; i < kSize / 8; ++i) {
    const int half = i % 2, block = i - half;
    const float *a = &sums[block][2 * half], *b = &sums[block + 1][2 * half];
    const Pair left = pack(a[0], a[1]), right = pack(b[0], b[1]);
    const Pair traded = exchange(odd ? left : right, 1);
    Pair* own = to + (block_first() + row_of(half)) * stride + column_of(block + odd, 0) / 2 - odd;
    *reinterpret_cast<uint2*>(own) = odd ? uint2{traded, right} : uint2{left, traded};
  }
}

inline void scale_row(Sums& sums, int half, float factor) {
#pragma unroll
  for (int i = 0; i < kSize / 4; ++i) sums[i / 2][2 * half + i % 2] *= factor;
}
