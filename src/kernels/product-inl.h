// The matrix product on one thread, for operands that fit in its caches. Highway compiles this file
// once for each instruction set, hence the toggling guard.
#if defined(OCTAVO_KERNELS_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OCTAVO_KERNELS_PRODUCT_INL_H
#undef OCTAVO_KERNELS_PRODUCT_INL_H
#else
#define OCTAVO_KERNELS_PRODUCT_INL_H
#endif

#include <span>

#include "kernels/matrix.h"
#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace octavo::kernels::HWY_NAMESPACE {

// A tile of the result lives in registers: 24 of AVX-512's 32, or 12 of the others' 16.
constexpr int kTileRows = kLanes >= 16 ? 8 : 6;
constexpr int kTileVectors = kLanes >= 16 ? 3 : 2;
constexpr int64_t kTileColumns = kTileVectors * kLanes;

#if HWY_TARGET != HWY_SCALAR
// Four rows of b from `top`, in every fourth column from `left`. The last column stands in for any
// beyond it.
template <class D>
HWY_INLINE hn::Vec<D> load_fours(D d, const View& b, int64_t top, int64_t left) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return hn::LoadU(d, b.data + top + std::min(left, b.columns - 1) * b.column_stride);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_fours(half, b, top, left + hn::MaxLanes(half)),
                       load_fours(half, b, top, left));
  }
}
#endif

// Copies a vector's width of a transposed b, from the column `left`.
inline void transpose_columns(const View b, int64_t left, float* to, int64_t stride) {
  int64_t k = 0;
#if HWY_TARGET != HWY_SCALAR
  for (; k + 4 <= b.rows; k += 4) {
    const auto fours = [&](int i) HWY_ATTR { return load_fours(kF32, b, k, left + i); };
    const Floats low_even = hn::InterleaveLower(kF32, fours(0), fours(2));
    const Floats low_odd = hn::InterleaveLower(kF32, fours(1), fours(3));
    const Floats high_even = hn::InterleaveUpper(kF32, fours(0), fours(2));
    const Floats high_odd = hn::InterleaveUpper(kF32, fours(1), fours(3));
    store(hn::InterleaveLower(kF32, low_even, low_odd), to + k * stride);
    store(hn::InterleaveUpper(kF32, low_even, low_odd), to + (k + 1) * stride);
    store(hn::InterleaveLower(kF32, high_even, high_odd), to + (k + 2) * stride);
    store(hn::InterleaveUpper(kF32, high_even, high_odd), to + (k + 3) * stride);
  }
#endif
  for (; k < b.rows; ++k) {
    for (int64_t j = 0; j < kLanes; ++j) {
      to[k * stride + j] = b.at(k, std::min(left + j, b.columns - 1));
    }
  }
}

// The right operand, copied in the order that tiles read it: panels of kTileColumns columns, each
// row by row. The last is padded to whole vectors, with finite numbers.
class Panels {
 public:
  Panels(int64_t depth, int64_t columns, Scratch& memory)
      : depth_(depth), width_(round_up(columns, kLanes)), data_(memory.floats(depth_ * width_)) {}
  Panels(const View& b, Scratch& memory) : Panels(b.rows, b.columns, memory) { fill(b, 0, 0); }

  // With a part of b, which begins at the row `first` and at a whole vector's column `left`.
  void fill(const View b, int64_t first, int64_t left) const {
    const auto place = [&](int64_t j) { return column(left + j) + first * stride(left + j); };
    if (b.column_stride != 1) {
      for (int64_t j = 0; j < b.columns; j += kLanes) {
        transpose_columns(b, j, place(j), stride(left + j));
      }
      return;
    }
    constexpr int64_t kRowsAtOnce = 8;  // Few enough that the processor sees each as a stream.
    for (int64_t top = 0; top < b.rows; top += kRowsAtOnce) {
      const int64_t bottom = std::min(top + kRowsAtOnce, b.rows);
      for_each_vector(0, b.columns, [&](auto at) HWY_ATTR {
        float* to = place(at.offset);
        const int64_t step = stride(left + at.offset);
        for (int64_t k = top; k < bottom; ++k) store(at.load(&b.at(k, 0)), to + k * step);
      });
    }
  }

  float* column(int64_t j) const {
    return data_ + (j - j % kTileColumns) * depth_ + j % kTileColumns;
  }

  int64_t stride(int64_t j) const { return std::min(kTileColumns, width_ - j + j % kTileColumns); }

 private:
  int64_t depth_, width_;
  float* data_;
};

// Cache lines that will soon be needed. Tiles ask for one every few steps, so that memory works
// while they compute. Asked for all at once, the lines would stall the core.
using Wanted = std::span<const float* const>;

// Calls body(0) to body(kCount - 1) with no loop, so that arrays which they index stay in
// registers.
template <int kCount, class Body>
HWY_INLINE void unrolled(const Body& body) {
  if constexpr (kCount > 0) {
    unrolled<kCount - 1>(body);
    body(kCount - 1);
  }
}

// Where another thread shares the core, a tile is as slow as it has instructions. The two functions
// below keep the compiler from adding its own, which cost a sixth of the speed there.

// What an operand's elements are. bf16-inl.h has other kinds.
struct Fp32 {
  // sum += a b, in the register that the sum is in.
  static HWY_INLINE void add_product(Floats a, Floats b, Floats& sum) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    auto raw = sum.raw;
    asm volatile("vfmadd231ps %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
    sum.raw = raw;
#else
    sum = hn::MulAdd(a, b, sum);
#endif
  }
};

// offset += stride, as one addition for all the rows that use the offset.
HWY_INLINE void advance(int64_t& offset, int64_t stride) {
  offset += stride;
  asm("" : "+r"(offset));
}

// c = start + a b, for up to kTileRows from `top`, and for c's columns `across` in tiles of
// kVectors. `panel` is the first of b's for those columns. The views are the whole ones, since
// reading a new one would wait for every store of the tile before.
template <class Elements, int kVectors>
HWY_NOINLINE HWY_FLATTEN void multiply_tiles(const View& rows, int64_t top, const float* panel,
                                             const Result& c, Run across, Wanted& wanted) {
  constexpr int64_t kWidth = kVectors * kLanes;
  const View a = rows;  // Copies, so that the compiler can see that no store changes them.
  const Result to = c;
  // Past the last row it repeats that row, which spares a second kind of tile.
  const auto row = [&](int i) { return std::min(top + i, a.rows - 1); };
  const float* starts[kTileRows];
  unrolled<kTileRows>([&](int i) { starts[i] = &a.at(row(i), 0); });

  for (int64_t left = across.first; left < across.end(); left += kWidth) {
    Floats sums[kTileRows][kVectors];
    const auto for_each_sum = [&](const auto& body) HWY_ATTR {
      unrolled<kTileRows>([&](int i) HWY_ATTR {
        unrolled<kVectors>([&](int j) HWY_ATTR { body(sums[i][j], i, j * kLanes); });
      });
    };
    int64_t column = 0;
    const auto step = [&](int /*unused*/ = 0) HWY_ATTR {
      for_each_sum([&](Floats& sum, int i, int64_t j) HWY_ATTR {
        Elements::add_product(splat(starts[i][column]), load(panel + j), sum);
      });
      advance(column, a.column_stride);
      panel += kWidth;
    };

    for_each_sum([&](Floats& sum, int, int64_t) HWY_ATTR { sum = hn::Zero(kF32); });
    const float* const end = panel + a.columns * kWidth;
    const int64_t fetches = std::min(a.columns / 4, std::ssize(wanted));
    for (const float* line : wanted.first(fetches)) {
      fetch_soon(line);
      unrolled<4>(step);
    }
    wanted = wanted.subspan(fetches);
    while (panel != end - a.columns % 4 * kWidth) unrolled<4>(step);
    while (panel != end) step();

    for_each_sum([&](Floats& sum, int i, int64_t j) HWY_ATTR {
      if (to.start != nullptr) sum += load(to.start + row(i) * to.start_stride + left + j);
    });
    for_each_sum([&](Floats& sum, int i, int64_t j)
                     HWY_ATTR { store(sum, to.data + row(i) * to.stride + left + j); });
  }
}

// c = start + sums, for sums that have been computed elsewhere.
inline void write_sums(const View& sums, const Result& c) {
  for (int64_t i = 0; i < sums.rows; ++i) {
    const Result row = c.part(i, {0, c.columns});
    for_each_vector(0, sums.columns, [&](auto at) HWY_ATTR {
      const Floats sum = at.load(&sums.at(i, 0));
      at.store(row.start != nullptr ? sum + at.load(row.start) : sum, row.data);
    });
  }
}

// As multiply_tiles, for the last columns of c, which are fewer than a whole tile's.
template <class Elements, int kVectors = kTileVectors>
void multiply_edge(const View& a, int64_t top, const float* panel, const Result& c, int64_t left,
                   Wanted& wanted) {
  constexpr int64_t kWidth = kVectors * kLanes;
  const int64_t columns = c.columns - left;
  if constexpr (kVectors > 1) {
    if (columns <= kWidth - kLanes) {
      return multiply_edge<Elements, kVectors - 1>(a, top, panel, c, left, wanted);
    }
  }
  if (columns == kWidth) {
    return multiply_tiles<Elements, kVectors>(a, top, panel, c, {left, kWidth}, wanted);
  }
  std::array<float, kTileRows * kWidth> tile{};
  const View rows = a.part(Run{0, a.rows}.part(top, kTileRows), {0, a.columns});
  multiply_tiles<Elements, kVectors>(rows, 0, panel, {tile.data(), kWidth, kWidth}, {0, kWidth},
                                     wanted);
  write_sums({tile.data(), rows.rows, columns, kWidth, 1}, c.part(top, {left, columns}));
}

// c = start + a b. c may take in b's padding.
template <class Elements = Fp32>
void multiply(const View& a, const Panels& b, const Result& c, Wanted& wanted) {
  const int64_t whole = c.columns / kTileColumns * kTileColumns;
  for (int64_t top = 0; top < a.rows; top += kTileRows) {
    if (whole > 0) {
      multiply_tiles<Elements, kTileVectors>(a, top, b.column(0), c, {0, whole}, wanted);
    }
    if (whole < c.columns) multiply_edge<Elements>(a, top, b.column(whole), c, whole, wanted);
  }
}

}  // namespace octavo::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
