// Products in bf16. Two rounded numbers take the place of one float, so a matrix of such pairs goes
// through the fp32 product's packing and tiles, at half the depth. The guard toggles as the
// product's.
#if defined(OCTAVO_KERNELS_BF16_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OCTAVO_KERNELS_BF16_INL_H
#undef OCTAVO_KERNELS_BF16_INL_H
#else
#define OCTAVO_KERNELS_BF16_INL_H
#endif

#include "kernels/amx.h"
#include "kernels/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace octavo::kernels::HWY_NAMESPACE {

// AVX512-BF16's instructions, spelled out for any processor.
class EmulatedPairs {
 public:
  static HWY_INLINE Floats pair(Floats lower, Floats upper) {
    return upper_of(rounded(upper)) | floats(hn::ShiftRight<16>(bits(rounded(lower))));
  }

  static HWY_INLINE void add_product(Floats a, Floats b, Floats& sum) {
    sum = hn::MulAdd(lower_of(a), lower_of(b), hn::MulAdd(upper_of(a), upper_of(b), sum));
  }

 private:
  static constexpr hn::ScalableTag<uint32_t> kBits{};
  using Bits = hn::Vec<decltype(kBits)>;

  static HWY_INLINE Bits bits(Floats x) { return hn::BitCast(kBits, x); }
  static HWY_INLINE Floats floats(Bits x) { return hn::BitCast(kF32, x); }
  static HWY_INLINE Floats lower_of(Floats x) { return floats(hn::ShiftLeft<16>(bits(x))); }
  static HWY_INLINE Floats upper_of(Floats x) {
    return floats(bits(x) & hn::Set(kBits, 0xffff0000));
  }

  // The upper halves have the nearest bf16, or at a tie the even one. A carry must not make a
  // number of a NaN.
  static HWY_INLINE Floats rounded(Floats x) {
    const Bits is_odd = hn::ShiftRight<16>(bits(x)) & hn::Set(kBits, 1);
    return hn::IfThenElse(hn::IsNaN(x), floats(hn::Set(kBits, 0x7fc00000)),
                          floats(bits(x) + hn::Set(kBits, 0x7fff) + is_odd));
  }
};

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
struct Pairs {
  static HWY_INLINE Floats pair(Floats lower, Floats upper) {
    constexpr hn::ScalableTag<uint32_t> kBits;
    // Word 2 i of the result is word i of what has been rounded, and the next is word 16 + i.
    const auto order = hn::Iota(kBits, 0) * hn::Set(kBits, 0x10001) + hn::Set(kBits, 16 << 16);
    auto raw = lower.raw;
    asm("vcvtne2ps2bf16 %0, %1, %0\n\tvpermw %0, %2, %0"
        : "+&v"(raw)
        : "v"(upper.raw), "v"(order.raw));
    return Floats{raw};
  }

  static HWY_INLINE void add_product(Floats a, Floats b, Floats& sum) {
    auto raw = sum.raw;
    asm volatile("vdpbf16ps %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
    sum.raw = raw;
  }
};
#else
using Pairs = EmulatedPairs;  // Only a test chooses narrower vectors than the processor has.
#endif

// A sum over columns does not mind which of them share a float. Here the first half of each group
// goes with the second, so that a matrix and its transpose are both read in whole vectors.
constexpr int64_t kHalf = amx::kSide, kGroup = 2 * kHalf;

// Of a row. Zeros fill the last group.
template <class Elements>
HWY_INLINE void pair_within(const float* row, int64_t count, float* pairs) {
  const auto take = [&](const float* group, int64_t k) HWY_ATTR {
    for (int64_t j = 0; j < kHalf; j += kLanes) {
      store(Elements::pair(load(group + j), load(group + kHalf + j)), pairs + k / 2 + j);
    }
  };
  const int64_t whole = count / kGroup * kGroup;
  for (int64_t k = 0; k < whole; k += kGroup) take(row + k, k);
  if (whole == count) return;
  std::array<float, kGroup> last{};
  std::copy(row + whole, row + count, last.begin());
  take(last.data(), whole);
}

// Of two columns, in whole vectors. Null stands for zeros.
template <class Elements>
HWY_INLINE void pair_across(const float* lower, const float* upper, int64_t count, float* pairs) {
  for_each_vector(0, count, [&](auto at) HWY_ATTR {
    const auto from = [&](const float* column)
                          HWY_ATTR { return column != nullptr ? at.load(column) : hn::Zero(kF32); };
    store(Elements::pair(from(lower), from(upper)), pairs + at.offset);
  });
}

// In the layout that `a` has, with room for whole tiles of AMX.
template <class Elements>
View paired_columns(const View a, Scratch& memory) {
  const int64_t width = round_up(a.columns, kGroup) / 2, height = round_up(a.rows, amx::kSide);
  float* const pairs = memory.floats(height * width);
  if (a.column_stride == 1) {
    for (int64_t i = 0; i < a.rows; ++i) {
      pair_within<Elements>(&a.at(i, 0), a.columns, pairs + i * width);
    }
    return View::row_major(pairs, a.rows, width);
  }
  const auto column = [&](int64_t k) { return k < a.columns ? &a.at(0, k) : nullptr; };
  for (int64_t p = 0; p < width; ++p) {
    const int64_t k = p / kHalf * kGroup + p % kHalf;
    pair_across<Elements>(column(k), column(k + kHalf), a.rows, pairs + p * height);
  }
  return {pairs, a.rows, width, 1, height};
}

// The same for b's rows. It goes in pieces that stay in the first-level cache, along b's memory.
template <class Elements>
Panels paired_panels(const View& b, Scratch& memory) {
  thread_local Scratch pairs;
  const Panels panels(round_up(b.rows, kGroup) / 2, b.columns, memory);
  const Run rows{0, b.rows}, columns{0, b.columns};
  const int64_t down = b.column_stride == 1 ? kGroup : b.rows;
  const int64_t across = b.column_stride == 1 ? b.columns : kLanes;
  for (int64_t top = 0; top < b.rows; top += down) {
    for (int64_t left = 0; left < b.columns; left += across) {
      const View piece = b.part(rows.part(top, down), columns.part(left, across));
      panels.fill(paired_columns<Elements>(piece.transposed(), pairs).transposed(), top / 2, left);
    }
  }
  return panels;
}

// c = start + a b.
template <class Elements>
void multiply_in_pairs(const View& a, const Panels& b, const Result& c, Wanted wanted) {
  thread_local Scratch memory;
  multiply<Elements>(paired_columns<Elements>(a, memory), b, c, wanted);
}

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
// c = start + a b.
inline void multiply_by_amx(const View& strip, const Panels& b, const Result& c,
                            Wanted /*wanted*/) {
  static_assert(kLanes == amx::kSide && kTileVectors == amx::kMostTiles);
  thread_local Scratch pairs, memory;
  View a = paired_columns<Pairs>(strip, pairs);
  if (a.column_stride != 1) {
    float* rows = memory.floats(round_up(a.rows, amx::kSide) * a.columns);
    for (int64_t k = 0; k < a.columns; k += kLanes) transpose_columns(a, k, rows + k, a.columns);
    a = View::row_major(rows, a.rows, a.columns);
  }
  const amx::Tiles tiles;
  for (int64_t left = 0; left < c.columns; left += kTileColumns) {
    const Run columns = Run{0, c.columns}.part(left, kTileColumns);
    const View panel = View::row_major(b.column(left), a.columns, b.stride(left));
    for (int64_t top = 0; top < a.rows; top += amx::kSide) {
      const amx::Sums sums = amx::multiply(&a.at(top, 0), panel);
      const int64_t rows = std::min(amx::kSide, a.rows - top);
      write_sums({sums.rows[0], rows, columns.count, kTileColumns, 1}, c.part(top, columns));
    }
  }
}
#else
constexpr auto multiply_by_amx = multiply_in_pairs<Pairs>;
#endif

}  // namespace octavo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
