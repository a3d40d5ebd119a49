// The device half of gpu/vocabulary.hpp in CUDA. Halves convert through PTX, so <cuda_fp16.h> and
// the flags that change it play no part.
#pragma once

#include <cstddef>
#include <cstdint>

#include <ops/backend/gpu/vocabulary.hpp>

#define OPKILN_GPU on_cuda
#define OPKILN_DEVICE __device__ __forceinline__
#define OPKILN_KERNEL(threads, blocks) __global__ __launch_bounds__(threads, blocks)
#define OPKILN_KERNEL_ARGUMENT __grid_constant__
#define OPKILN_UNROLL _Pragma("unroll")
#define OPKILN_ROLLED _Pragma("unroll 1")

namespace opkiln::detail::on_cuda {

OPKILN_DEVICE std::byte* shared_bytes() {
  extern __shared__ uint4 opkiln_shared[];
  return reinterpret_cast<std::byte*>(opkiln_shared);
}

// In PTX, because nvcc splits a plain vector access when it merges it with a scalar path.
// Volatile keeps each on its side of a barrier.
OPKILN_DEVICE void read_global(const void* from, word_vector<1>& to) {
  asm volatile("ld.global.b32 %0, [%1];" : "=r"(to.each[0]) : "l"(from));
}
OPKILN_DEVICE void read_global(const void* from, word_vector<2>& to) {
  asm volatile("ld.global.v2.b32 {%0,%1}, [%2];" : "=r"(to.each[0]), "=r"(to.each[1]) : "l"(from));
}
OPKILN_DEVICE void read_global(const void* from, word_vector<4>& to) {
  asm volatile("ld.global.v4.b32 {%0,%1,%2,%3}, [%4];"
               : "=r"(to.each[0]), "=r"(to.each[1]), "=r"(to.each[2]), "=r"(to.each[3])
               : "l"(from));
}
OPKILN_DEVICE void write_global(void* to, const word_vector<1>& from) {
  asm volatile("st.global.b32 [%0], %1;" : : "l"(to), "r"(from.each[0]));
}
OPKILN_DEVICE void write_global(void* to, const word_vector<2>& from) {
  asm volatile("st.global.v2.b32 [%0], {%1,%2};" : : "l"(to), "r"(from.each[0]), "r"(from.each[1]));
}
OPKILN_DEVICE void write_global(void* to, const word_vector<4>& from) {
  asm volatile("st.global.v4.b32 [%0], {%1,%2,%3,%4};"
               :
               : "l"(to), "r"(from.each[0]), "r"(from.each[1]), "r"(from.each[2]),
                 "r"(from.each[3]));
}

OPKILN_DEVICE void read_shared(const void* from, word_vector<4>& to) {
  asm volatile("ld.shared.v4.b32 {%0,%1,%2,%3}, [%4];"
               : "=r"(to.each[0]), "=r"(to.each[1]), "=r"(to.each[2]), "=r"(to.each[3])
               : "r"(static_cast<word>(__cvta_generic_to_shared(from))));
}
OPKILN_DEVICE void write_shared(void* to, const word_vector<4>& from) {
  asm volatile("st.shared.v4.b32 [%0], {%1,%2,%3,%4};"
               :
               : "r"(static_cast<word>(__cvta_generic_to_shared(to))), "r"(from.each[0]),
                 "r"(from.each[1]), "r"(from.each[2]), "r"(from.each[3]));
}

OPKILN_DEVICE int warp_size() { return 32; }
OPKILN_DEVICE float shuffle_xor(float value, int mask) { return __shfl_xor_sync(~0U, value, mask); }

OPKILN_DEVICE word permute_bytes(word a, word b, word order) { return __byte_perm(a, b, order); }
OPKILN_DEVICE word dot_bytes(word a, word b, word sum) {
  return static_cast<word>(__dp4a(static_cast<int>(a), static_cast<int>(b), static_cast<int>(sum)));
}
OPKILN_DEVICE word dot_unsigned_bytes(word a, word b, word sum) { return __dp4a(a, b, sum); }
OPKILN_DEVICE word multiply_high(word a, word b) { return __umulhi(a, b); }
OPKILN_DEVICE std::uint64_t multiply_high(std::uint64_t a, std::uint64_t b) {
  return __umul64hi(a, b);
}

OPKILN_DEVICE float rounded_product(float a, float b) { return __fmul_rn(a, b); }
OPKILN_DEVICE float rounded_quotient(float a, float b) { return __fdiv_rn(a, b); }

OPKILN_DEVICE float widen(float16 half) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half.bits));
  return value;
}
OPKILN_DEVICE float widen(bfloat16 half) { return __uint_as_float(word{half.bits} << 16); }
OPKILN_DEVICE void narrow(float value, float16& half) {
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half.bits) : "f"(value));
}

#if __CUDA_ARCH__ >= 800

OPKILN_DEVICE void narrow(float value, bfloat16& half) {
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(half.bits) : "f"(value));
}

OPKILN_DEVICE float clamped(float v, float low, float high) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(v) : "f"(low));
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(v) : "f"(high));
  return v;
}

OPKILN_DEVICE bool has_matrix_cores() { return true; }

// The instruction's name must be a literal, and so must the sums' constraint.
#define OPKILN_MMA(instruction, constraint)                                         \
  asm volatile(instruction " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
               : constraint(sums[0]), constraint(sums[1]), constraint(sums[2]),     \
                 constraint(sums[3])                                                \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

OPKILN_DEVICE void multiply_fragments(float16, const quad<word>& a, const word (&b)[2],
                                      quad<float>& sums) {
  OPKILN_MMA("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", "+f");
}
OPKILN_DEVICE void multiply_fragments(bfloat16, const quad<word>& a, const word (&b)[2],
                                      quad<float>& sums) {
  OPKILN_MMA("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32", "+f");
}
OPKILN_DEVICE void multiply_fragments(std::uint8_t, const quad<word>& a, const word (&b)[2],
                                      quad<word>& sums) {
  OPKILN_MMA("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32", "+r");
}
OPKILN_DEVICE void multiply_fragments(unsigned_byte, const quad<word>& a, const word (&b)[2],
                                      quad<word>& sums) {
  OPKILN_MMA("mma.sync.aligned.m16n8k32.row.col.s32.u8.u8.s32", "+r");
}

#undef OPKILN_MMA

#else

OPKILN_DEVICE void narrow(float value, bfloat16& half) {
  half.bits = bfloat16_bits(__float_as_uint(value));
}

OPKILN_DEVICE float clamped(float v, float low, float high) {
  return v < low ? low : v > high ? high : v;
}

OPKILN_DEVICE bool has_matrix_cores() { return false; }
template <class Element, class Sum>
OPKILN_DEVICE void multiply_fragments(Element, const quad<word>&, const word (&)[2], quad<Sum>&) {
  __builtin_unreachable();
}

#endif

}  // namespace opkiln::detail::on_cuda
