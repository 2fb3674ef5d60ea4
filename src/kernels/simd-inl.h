// The vector types and helpers that the kernels share. Highway compiles this file once for each
// instruction set, hence the toggling guard.
#if defined(OCTAVO_KERNELS_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OCTAVO_KERNELS_SIMD_INL_H
#undef OCTAVO_KERNELS_SIMD_INL_H
#else
#define OCTAVO_KERNELS_SIMD_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <numbers>

#include "base/arithmetic.h"
#include "kernels/workers.h"

HWY_BEFORE_NAMESPACE();
namespace octavo::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kF32;
constexpr int64_t kLanes = hn::MaxLanes(kF32);
using Floats = hn::Vec<decltype(kF32)>;

HWY_INLINE Floats splat(float value) { return hn::Set(kF32, value); }
HWY_INLINE Floats load(const float* from) { return hn::LoadU(kF32, from); }
HWY_INLINE void store(Floats values, float* to) { hn::StoreU(values, kF32, to); }
HWY_INLINE float sum_of(Floats values) { return hn::GetLane(hn::SumOfLanes(kF32, values)); }

// e^x for x up to 0, or 0 where that is negligible. It is never subnormal, which would be slow to
// multiply. In that range it needs half the instructions of Highway's own.
HWY_INLINE Floats exp_or_zero(Floats x) {
  // x = n ln 2 + r. In the sum with kRounder, n is whole, and lies in the lowest bits.
  // ln 2 is in two parts, so that n times the first is exact.
  constexpr float kRounder = 0x1.8p23F, kLn2 = 355.0F / 512;
  constexpr auto kRestOfLn2 = static_cast<float>(std::numbers::ln2 - kLn2);
  const Floats sum = hn::MulAdd(x, splat(std::numbers::log2e_v<float>), splat(kRounder + 127));
  const Floats n = sum - splat(kRounder + 127);
  const Floats r = hn::NegMulAdd(n, splat(kRestOfLn2), hn::NegMulAdd(n, splat(kLn2), x));
  Floats series = splat(0.00831252505F);  // Fitted to e^r, which it misses by at most 1.1e-7 of it.
  for (const float term : {0.0418901134F, 0.166671145F, 0.499992318F, 1.0F, 1.0F}) {
    series = hn::MulAdd(series, r, splat(term));
  }
  const hn::RebindToUnsigned<decltype(kF32)> bits;
  const Floats power_of_two = hn::BitCast(kF32, hn::ShiftLeft<23>(hn::BitCast(bits, sum)));
  return hn::IfThenZeroElse(x < splat(-60), series * power_of_two);
}

// A vector's place in some arrays of one length. A loop's body takes either kind, as `auto at`.
struct Whole {
  int64_t offset;

  HWY_INLINE Floats load(const float* array) const { return hn::LoadU(kF32, array + offset); }
  HWY_INLINE void store(Floats values, float* array) const {
    hn::StoreU(values, kF32, array + offset);
  }
  static HWY_INLINE Floats clip(Floats values) { return values; }
};

// The last few elements.
struct Partial {
  int64_t offset, count;

  HWY_INLINE Floats load(const float* array) const {
    std::array<float, kLanes> padded{};
    std::copy_n(array + offset, count, padded.begin());
    return hn::LoadU(kF32, padded.data());
  }
  HWY_INLINE void store(Floats values, float* array) const {
    std::array<float, kLanes> padded{};
    hn::StoreU(values, kF32, padded.data());
    std::copy_n(padded.begin(), count, array + offset);
  }
  HWY_INLINE Floats clip(Floats values) const {
    return hn::IfThenElseZero(hn::FirstN(kF32, count), values);
  }
};

template <class Body>
HWY_INLINE void for_each_vector(int64_t begin, int64_t end, const Body& body) {
  for (; begin + kLanes <= end; begin += kLanes) body(Whole{begin});
  if (begin < end) body(Partial{begin, end - begin});
}

template <class Term>
HWY_INLINE float sum_over(int64_t begin, int64_t end, const Term& term) {
  Floats total = hn::Zero(kF32);
  for_each_vector(begin, end, [&](auto at) HWY_ATTR { total += at.clip(term(at)); });
  return sum_of(total);
}

constexpr int64_t kTaskElements = 1 << 14;

template <class Body>
void for_each_element(int64_t count, const Workers& workers, const Body& body) {
  workers.for_each(divide_up(count, kTaskElements), [&](int64_t task) HWY_ATTR {
    const Body local = body;  // So that the compiler can see that no store changes its captures.
    for_each_vector(task * kTaskElements, std::min(count, (task + 1) * kTaskElements), local);
  });
}

}  // namespace octavo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
