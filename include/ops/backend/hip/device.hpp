// The device half of gpu/vocabulary.hpp in HIP.
#pragma once

#include <hip/hip_runtime.h>

#include <cstddef>
#include <cstdint>

#include <ops/backend/gpu/vocabulary.hpp>

#define OPKILN_GPU on_hip
#define OPKILN_DEVICE __device__ __forceinline__
// The second bound has another meaning in HIP, and its compiler does not spill to raise occupancy.
#define OPKILN_KERNEL(threads, blocks) __global__ __launch_bounds__(threads)
#define OPKILN_KERNEL_ARGUMENT
#define OPKILN_UNROLL _Pragma("unroll")
#define OPKILN_ROLLED _Pragma("unroll 1")

namespace opkiln::detail::on_hip {

OPKILN_DEVICE std::byte* shared_bytes() {
  extern __shared__ quad<word> opkiln_shared[];
  return reinterpret_cast<std::byte*>(opkiln_shared);
}

template <int Count>
OPKILN_DEVICE void read_global(const void* from, word_vector<Count>& to) {
  to = *static_cast<const word_vector<Count>*>(from);
}
template <int Count>
OPKILN_DEVICE void write_global(void* to, const word_vector<Count>& from) {
  *static_cast<word_vector<Count>*>(to) = from;
}

OPKILN_DEVICE void read_shared(const void* from, word_vector<4>& to) { read_global(from, to); }
OPKILN_DEVICE void write_shared(void* to, const word_vector<4>& from) { write_global(to, from); }

OPKILN_DEVICE int warp_size() { return warpSize; }
OPKILN_DEVICE float shuffle_xor(float value, int mask) { return __shfl_xor(value, mask); }

// The instruction takes a byte for each choice, and the upper word first.
OPKILN_DEVICE word permute_bytes(word a, word b, word order) {
  const word choices =
      (order & 0x7U) | ((order & 0x70U) << 4) | ((order & 0x700U) << 8) | ((order & 0x7000U) << 12);
  return __builtin_amdgcn_perm(b, a, choices);
}

#if defined(__gfx906__) || defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx940__) || \
    defined(__gfx942__) || defined(__gfx1030__) || defined(__gfx1031__) || defined(__gfx1032__)
OPKILN_DEVICE word dot_bytes(word a, word b, word sum) {
  return static_cast<word>(__builtin_amdgcn_sdot4(static_cast<int>(a), static_cast<int>(b),
                                                  static_cast<int>(sum), false));
}
OPKILN_DEVICE word dot_unsigned_bytes(word a, word b, word sum) {
  return __builtin_amdgcn_udot4(a, b, sum, false);
}
#else
template <class Byte = std::int8_t>
OPKILN_DEVICE word dot_bytes(word a, word b, word sum) {
  for (int shift = 0; shift < 32; shift += 8)
    sum += static_cast<word>(static_cast<Byte>(a >> shift) * static_cast<Byte>(b >> shift));
  return sum;
}
OPKILN_DEVICE word dot_unsigned_bytes(word a, word b, word sum) {
  return dot_bytes<std::uint8_t>(a, b, sum);
}
#endif
OPKILN_DEVICE word multiply_high(word a, word b) { return __umulhi(a, b); }
OPKILN_DEVICE std::uint64_t multiply_high(std::uint64_t a, std::uint64_t b) {
  return __umul64hi(a, b);
}

// HIP fuses even __fmul_rn with a later addition.
OPKILN_DEVICE float rounded_product(float a, float b) {
  float product = a * b;
#ifdef __HIP_DEVICE_COMPILE__
  asm("" : "+v"(product));
#endif
  return product;
}
OPKILN_DEVICE float rounded_quotient(float a, float b) { return a / b; }

OPKILN_DEVICE float clamped(float v, float low, float high) {
  return v < low ? low : v > high ? high : v;
}

OPKILN_DEVICE float widen(float16 half) { return __builtin_bit_cast(_Float16, half.bits); }
OPKILN_DEVICE float widen(bfloat16 half) {
  return __builtin_bit_cast(float, word{half.bits} << 16);
}
OPKILN_DEVICE void narrow(float value, float16& half) {
  half.bits = __builtin_bit_cast(std::uint16_t, static_cast<_Float16>(value));
}
OPKILN_DEVICE void narrow(float value, bfloat16& half) {
  half.bits = bfloat16_bits(__builtin_bit_cast(word, value));
}

OPKILN_DEVICE bool has_matrix_cores() { return false; }
template <class Element, class Sum>
OPKILN_DEVICE void multiply_fragments(Element, const quad<word>&, const word (&)[2], quad<Sum>&) {
  __builtin_unreachable();
}

}  // namespace opkiln::detail::on_hip
