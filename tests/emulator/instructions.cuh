// Stands in for src/cuda/instructions.cuh, and for CUDA's own words, so that the kernels run on a
// CPU. The layouts are those of NVIDIA's manual of PTX.
//
// A block's threads take turns. Each runs until it needs its warp, and a warp goes on alone until
// it needs its block. So warps are as far apart as they can be, which shows a barrier that is
// missing.
#pragma once

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#define __global__
#define __launch_bounds__(...)
#define __shared__ static thread_local

struct Index {
  unsigned x, y, z;
};
struct alignas(8) float2 {
  float x, y;
};
struct alignas(8) int2 {
  int x, y;
};
struct alignas(8) uint2 {
  unsigned x, y;
};
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};
using Narrow = uint16_t;
using Pair = unsigned;
using std::max, std::min;
inline float rsqrtf(float x) { return 1 / std::sqrt(x); }
inline float __fdividef(float a, float b) { return a / b; }

static thread_local Index threadIdx, blockIdx, blockDim, gridDim;

namespace {

struct Thread {
  ucontext_t context;
  std::array<char, 1 << 16> stack;
  unsigned meetings = 0;
};
thread_local std::vector<Thread> threads;
thread_local std::function<void()> thread_body;

void hand_over(unsigned next) {
  const unsigned own = std::exchange(threadIdx.x, next);
  swapcontext(&threads[own].context, &threads[next].context);
}

// What each lane of the warp has brought. A lane may be one meeting ahead of the others.
template <class Value>
const std::array<Value, 32>& meet(const Value& own) {
  static thread_local std::array<Value, 32> brought[2];
  std::array<Value, 32>& all = brought[threads[threadIdx.x].meetings++ % 2];
  all[threadIdx.x % 32] = own;
  hand_over(threadIdx.x / 32 * 32 + (threadIdx.x + 1) % 32);
  return all;
}

void run_block() {
  ucontext_t caller;
  for (size_t i = 0; i < threads.size(); ++i) {
    ucontext_t& context = threads[i].context;
    getcontext(&context);
    context.uc_stack = {.ss_sp = threads[i].stack.data(), .ss_size = threads[i].stack.size()};
    context.uc_link = i + 1 < threads.size() ? &threads[i + 1].context : &caller;
    makecontext(
        &context, +[] { thread_body(), ++threadIdx.x; }, 0);
  }
  threadIdx.x = 0;
  swapcontext(&caller, &threads[0].context);
}

template <class... Pointers>
void run_grid(void (*kernel)(Pointers...), const unsigned* sizes, void** arguments) {
  thread_body = [=] {
    [&]<size_t... kPlaces>(std::index_sequence<kPlaces...>) {
      kernel(*static_cast<Pointers*>(arguments[kPlaces])...);
    }
    (std::index_sequence_for<Pointers...>());
  };
  gridDim = {sizes[0], sizes[1], sizes[2]};
  blockDim = {sizes[3], 1, 1};
  threads.resize(blockDim.x);
  for (unsigned i = 0; i < gridDim.x * gridDim.y * gridDim.z; ++i) {
    blockIdx = {i % gridDim.x, i / gridDim.x % gridDim.y, i / gridDim.x / gridDim.y};
    run_block();
  }
}

unsigned to_narrow(float x) {
  if (!kIsBf16) return std::bit_cast<uint16_t>(static_cast<_Float16>(x));
  const auto bits = std::bit_cast<unsigned>(x);
  return std::isnan(x) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

float from_narrow(uint16_t bits) {
  return kIsBf16 ? std::bit_cast<float>(unsigned{bits} << 16)
                 : static_cast<float>(std::bit_cast<_Float16>(bits));
}

}  // namespace

inline void __syncthreads() { hand_over((threadIdx.x + 1) % blockDim.x); }
inline Pair pack(float first, float second) { return to_narrow(first) | to_narrow(second) << 16; }
inline float2 unpack(Pair pair) { return {from_narrow(pair), from_narrow(pair >> 16)}; }
inline float power_of_two(float x) { return std::exp2(x); }

template <class Value>
Value exchange(Value value, int bits) {
  return meet(value)[threadIdx.x % 32 ^ bits];
}

template <bool kTransposed>
void load_matrices(Pair (&pairs)[4], const Pair* row) {
  const auto& rows = meet(row);
  const unsigned r = threadIdx.x % 32 / 4, p = threadIdx.x % 4;
  for (unsigned m = 0; m < 4; ++m) {
    const auto element = [&](unsigned i, unsigned j) {
      return rows[8 * m + i][j / 2] >> (j % 2 * 16) & 0xffff;
    };
    pairs[m] = kTransposed ? element(2 * p, r) | element(2 * p + 1, r) << 16 : rows[8 * m + r][p];
  }
}

inline void multiply_add(float (&c)[4], const Pair (&a)[4], Pair b0, Pair b1) {
  const auto& lanes = meet(
      std::array{unpack(a[0]), unpack(a[1]), unpack(a[2]), unpack(a[3]), unpack(b0), unpack(b1)});
  const unsigned r = threadIdx.x % 32 / 4, p = threadIdx.x % 4;
  for (unsigned i = 0; i < 4; ++i) {
    for (unsigned k = 0; k < 8; ++k) {
      const float2 left = lanes[4 * r + k % 4][k / 4 * 2 + i / 2];
      const float2 right = lanes[4 * (2 * p + i % 2) + k % 4][4 + k / 4];
      c[i] += left.x * right.x + left.y * right.y;
    }
  }
}
