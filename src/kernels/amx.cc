#include "kernels/amx.h"

#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace octavo::kernels::amx {
namespace {

// The compilers' intrinsics would do, but GCC 12's do not tell it of all the memory that they read.
template <int kTile>
void clear() {
  asm volatile("tilezero %%tmm%c0" : : "i"(kTile));
}

template <int kTile>
void load(const float* from, int64_t stride) {
  asm volatile("tileloadd (%0,%1,4), %%tmm%c2" : : "a"(from), "c"(stride), "i"(kTile) : "memory");
}

template <int kTile>
void store(void* to, int64_t stride) {
  asm volatile("tilestored %%tmm%c2, (%0,%1,4)" : : "a"(to), "c"(stride), "i"(kTile) : "memory");
}

template <int kSums, int kLeft, int kRight>
void add_product() {
  asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kSums), "i"(kLeft), "i"(kRight));
}

// All eight tiles at their full size, as LDTILECFG reads that.
struct Shapes {
  uint8_t palette = 1;
  uint8_t reserved[15] = {};
  uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
  uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
};

// The first tiles hold the sums, those from kRight on a row of b's, and the last one a's.
constexpr int kRight = kMostTiles, kLeft = 2 * kMostTiles;

template <int... kColumn>
void multiply_into(Sums& sums, const float* a, const View& b) {
  (clear<kColumn>(), ...);
  for (int64_t k = 0; k < b.rows; k += kSide) {
    load<kLeft>(a + k, b.rows);
    (load<kRight + kColumn>(&b.at(k, kColumn * kSide), b.row_stride), ...);
    (add_product<kColumn, kLeft, kRight + kColumn>(), ...);
  }
  (store<kColumn>(sums.rows[0] + kColumn * kSide, kMostTiles * kSide), ...);
}

}  // namespace

bool is_available() {
  constexpr unsigned kHasBf16 = 1U << 22, kHasTiles = 1U << 24;
  constexpr int kRequestPermission = 0x1023, kTileData = 18;  // Of Linux 5.16 and later.
  static const bool is_granted = [] {
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx);
    return (edx & kHasBf16) != 0 && (edx & kHasTiles) != 0 &&
           ::syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
  }();
  return is_granted;
}

Tiles::Tiles() {
  static constexpr Shapes kShapes;
  asm volatile("ldtilecfg (%0)" : : "a"(&kShapes) : "memory");
}

Tiles::~Tiles() { asm volatile("tilerelease"); }

Sums multiply(const float* a, const View& b) {
  Sums sums;
  if (b.columns == kSide) multiply_into<0>(sums, a, b);
  if (b.columns == 2 * kSide) multiply_into<0, 1>(sums, a, b);
  if (b.columns == 3 * kSide) multiply_into<0, 1, 2>(sums, a, b);
  return sums;
}

}  // namespace octavo::kernels::amx
