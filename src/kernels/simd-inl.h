// The vector types and helpers that the kernels share. Highway compiles this file once for each
// instruction set, hence the toggling guard.
#if defined(OCTAVO_KERNELS_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OCTAVO_KERNELS_SIMD_INL_H
#undef OCTAVO_KERNELS_SIMD_INL_H
#else
#define OCTAVO_KERNELS_SIMD_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>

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

// e^x, or 0 where that is negligible. It is never subnormal, which would be slow to multiply.
HWY_INLINE Floats exp_or_zero(Floats x) {
  return hn::IfThenZeroElse(x < splat(-60), hn::Exp(kF32, x));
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
