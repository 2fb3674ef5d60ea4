// The GPU's instructions that C++ has no words for. The tests' emulator has a file in its place.
//
// runtime/cuda_kernels.cc compiles this folder with NVRTC, which takes every function for the
// device's. Each file starts after the constants that it lists. This one needs kIsBf16.
#pragma once

// A number in bf16 or fp16, and two of them. The first is in the low bits.
using Narrow = unsigned short;
using Pair = unsigned;

inline Pair pack(float first, float second) {
  Pair pair;
  if constexpr (kIsBf16) {
    asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
  } else {
    asm("{.reg .f16 a, b; cvt.rn.f16.f32 a, %1; cvt.rn.f16.f32 b, %2; mov.b32 %0, {a, b};}"
        : "=r"(pair)
        : "f"(first), "f"(second));
  }
  return pair;
}

inline float2 unpack(Pair pair) {
  if constexpr (kIsBf16) return {__uint_as_float(pair << 16), __uint_as_float(pair & 0xffff0000)};
  float2 both;
  asm("{.reg .f16 a, b; mov.b32 {a, b}, %2; cvt.f32.f16 %0, a; cvt.f32.f16 %1, b;}"
      : "=f"(both.x), "=f"(both.y)
      : "r"(pair));
  return both;
}

inline float power_of_two(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// The value of the lane whose number differs from this one's in `bits`.
template <class Value>
Value exchange(Value value, int bits) {
  return __shfl_xor_sync(~0U, value, bits);
}

// A warp reads four matrices of 8 x 8 from shared memory. Lane 8m + r points to row r of matrix m.
// Of each matrix or its transpose, lane 4r + p gets pair p of row r.
template <bool kTransposed>
void load_matrices(Pair (&pairs)[4], const Pair* row) {
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(row));
  if constexpr (kTransposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
                 : "r"(address));
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
                 : "r"(address));
  }
}

// A warp adds A Bᵀ to C, for A: [16, 16], B: [8, 16] and C: [16, 8]. Lane 4r + p holds pair p of
// row r of each 8 x 8 block, and the blocks are listed by columns.
inline void multiply_add(float (&c)[4], const Pair (&a)[4], Pair b0, Pair b1) {
  if constexpr (kIsBf16) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"
        " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
  } else {  // In the two halves that a T4 can do.
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
        " {%0, %1, %2, %3}, {%4, %5}, {%8}, {%0, %1, %2, %3};"
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
        " {%0, %1, %2, %3}, {%6, %7}, {%9}, {%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
  }
}
