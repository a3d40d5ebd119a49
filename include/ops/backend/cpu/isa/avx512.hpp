// The SIMD primitives on AVX-512. portable.hpp says what each one means.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <ops/backend.hpp>
#include <ops/backend/cpu/isa/region.hpp>
#include <ops/backend/cpu/isa/x86.hpp>
#include <ops/detail/base/flags.hpp>
#include <ops/half.hpp>
#include <ops/shape.hpp>

#define OPKILN_BEGIN_AVX512 OPKILN_BEGIN_TARGET("avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl")

namespace opkiln::detail::inline OPKILN_FLAGS::avx512 {

struct target {
  using isa = opkiln::isa::avx512;
  static constexpr index_t strip_elements = 131072;
  static bool available() { return host_has(x86_feature::avx512); }
};

#ifndef OPKILN_WITHOUT_AVX512
OPKILN_BEGIN_AVX512

inline constexpr int lanes = 16;
inline constexpr int registers = 32;
inline constexpr bool is_fallback = false;

using floats [[gnu::vector_size(64)]] = float;
using ints [[gnu::vector_size(64)]] = std::int32_t;
using words [[gnu::vector_size(64)]] = std::uint32_t;

// Masks that choose every lane, which the compiler drops. GCC 12 warns that its own unmasked
// intrinsics read undefined vectors, and with -flto no pragma can silence that.
inline constexpr __mmask8 all_8 = 0xFF;
inline constexpr __mmask16 all_16 = 0xFFFF;
inline constexpr __mmask32 all_32 = 0xFFFFFFFF;

inline floats multiply_add(floats a, floats b, floats c) { return _mm512_fmadd_ps(a, b, c); }
inline floats accumulate(floats sum, floats a, floats b) {
  asm volatile("vfmadd231ps {%2, %1, %0|%0, %1, %2}" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}
inline floats min(floats a, floats b) { return _mm512_maskz_min_ps(all_16, a, b); }
inline floats max(floats a, floats b) { return _mm512_maskz_max_ps(all_16, a, b); }
inline floats square_root(floats v) { return _mm512_maskz_sqrt_ps(all_16, v); }

template <class Vector>
inline Vector pinned(Vector v) {
  asm("" : "+v"(v));
  return v;
}

inline ints round_to_ints(floats v) {
  return reinterpret_cast<ints>(_mm512_maskz_cvtps_epi32(all_16, v));
}

inline constexpr bool multiplies_by_lane = false;
inline constexpr bool has_free_masks = true;
// It helps Skylake-SP, and slows Zen by a quarter.
inline bool gains_by_fetching_pages() { return host_has(x86_feature::is_intel); }
inline bool has_near_third_cache() { return !host_has(x86_feature::is_intel); }
using mask = __mmask16;
inline mask mask_of(std::uint32_t bits) { return static_cast<mask>(bits); }

inline floats load_masked(const float* from, mask chosen) {
  return _mm512_maskz_loadu_ps(chosen, from);
}

inline __mmask64 first_bytes(index_t count) { return count == 64 ? ~0ULL : (1ULL << count) - 1; }
inline words load_bytes(const void* from, index_t count) {
  return reinterpret_cast<words>(_mm512_maskz_loadu_epi8(first_bytes(count), from));
}
inline void store_bytes(void* to, words v, index_t count) {
  _mm512_mask_storeu_epi8(to, first_bytes(count), reinterpret_cast<__m512i>(v));
}

template <int Block>
inline floats load_repeated(const float* from) {
  if constexpr (Block == 1) {
    return _mm512_set1_ps(*from);
  } else {
    static_assert(Block == 4);
    return _mm512_maskz_broadcast_f32x4(all_16, _mm_loadu_ps(from));
  }
}

inline floats permute(floats v, ints from) {
  return _mm512_maskz_permutexvar_ps(all_16, reinterpret_cast<__m512i>(from), v);
}

// The table as 128 pairs of bytes, for the even and the odd places in turn.
inline words look_up_bytes(const std::uint8_t* table, words places) {
  using shorts [[gnu::vector_size(64)]] = std::uint16_t;
  shorts found{};
#ifndef __NVCC__
#pragma GCC unroll 2
#endif
  for (int odd = 0; odd < 2; ++odd) {
    const shorts own = reinterpret_cast<shorts>(places) >> (8 * odd);
    const auto pair = reinterpret_cast<__m512i>(own >> 1);
    const auto low = reinterpret_cast<shorts>(
        _mm512_permutex2var_epi16(_mm512_loadu_si512(table), pair, _mm512_loadu_si512(table + 64)));
    const auto high = reinterpret_cast<shorts>(_mm512_permutex2var_epi16(
        _mm512_loadu_si512(table + 128), pair, _mm512_loadu_si512(table + 192)));
    const shorts both = (own & 0x80) == 0 ? low : high;
    found |= ((both >> ((own & 1) << 3)) & 0xFF) << (8 * odd);
  }
  return reinterpret_cast<words>(found);
}

template <class Integer>
inline ints load_widened(const Integer* from) {
  constexpr bool is_signed = std::is_signed_v<Integer>;
  if constexpr (sizeof(Integer) == 1) {
    const __m128i narrow = _mm_loadu_si128(reinterpret_cast<const __m128i_u*>(from));
    return reinterpret_cast<ints>(is_signed ? _mm512_maskz_cvtepi8_epi32(all_16, narrow)
                                            : _mm512_maskz_cvtepu8_epi32(all_16, narrow));
  } else {
    const __m256i narrow = _mm256_loadu_si256(reinterpret_cast<const __m256i_u*>(from));
    return reinterpret_cast<ints>(is_signed ? _mm512_maskz_cvtepi16_epi32(all_16, narrow)
                                            : _mm512_maskz_cvtepu16_epi32(all_16, narrow));
  }
}

template <class Byte>
inline words load_shorts(const Byte* from) {
  const __m256i narrow = _mm256_loadu_si256(reinterpret_cast<const __m256i_u*>(from));
  return reinterpret_cast<words>(std::is_signed_v<Byte>
                                     ? _mm512_maskz_cvtepi8_epi16(all_32, narrow)
                                     : _mm512_maskz_cvtepu8_epi16(all_32, narrow));
}

template <class Integer>
inline void store_narrowed(Integer* to, ints v) {
  const auto wide = reinterpret_cast<__m512i>(v);
  if constexpr (sizeof(Integer) == 1) {
    _mm_storeu_si128(reinterpret_cast<__m128i_u*>(to), _mm512_maskz_cvtepi32_epi8(all_16, wide));
  } else {
    _mm256_storeu_si256(reinterpret_cast<__m256i_u*>(to),
                        _mm512_maskz_cvtepi32_epi16(all_16, wide));
  }
}

inline floats load_float16(const float16* from) {
  return _mm512_maskz_cvtph_ps(all_16,
                               _mm256_loadu_si256(reinterpret_cast<const __m256i_u*>(from)));
}
inline void store_float16(float16* to, floats v) {
  _mm256_storeu_si256(reinterpret_cast<__m256i_u*>(to),
                      _mm512_maskz_cvtps_ph(all_16, v, _MM_FROUND_TO_NEAREST_INT));
}

inline words load_upper_halves(const std::uint16_t* from) {
  return reinterpret_cast<words>(load_widened(from)) << 16;
}
inline void store_upper_halves(std::uint16_t* to, words v) {
  store_narrowed(to, reinterpret_cast<ints>(v >> 16));
}

inline words load_sides(const std::byte* low, const std::byte* high) {
  const __m256i first = _mm256_loadu_si256(reinterpret_cast<const __m256i_u*>(low));
  const __m256i second = _mm256_loadu_si256(reinterpret_cast<const __m256i_u*>(high));
  return reinterpret_cast<words>(
      _mm512_maskz_inserti64x4(all_8, _mm512_castsi256_si512(first), second, 1));
}
inline void store_sides(std::byte* low, std::byte* high, words v) {
  const auto all = reinterpret_cast<__m512i>(v);
  _mm256_storeu_si256(reinterpret_cast<__m256i_u*>(high),
                      _mm512_maskz_extracti64x4_epi64(all_8, all, 1));
  _mm256_storeu_si256(reinterpret_cast<__m256i_u*>(low),
                      _mm512_maskz_extracti64x4_epi64(all_8, all, 0));
}

// For pieces that are not evenly spaced. The stores go backwards, so that the first wins a tie.
inline words load_pieces(const std::byte* from, const index_t (&apart)[3]) {
  const auto at = [from](index_t offset) {
    return reinterpret_cast<const __m128i_u*>(from + offset);
  };
  __m512i v = _mm512_castsi128_si512(_mm_loadu_si128(at(0)));
  v = _mm512_inserti32x4(v, _mm_loadu_si128(at(apart[0])), 1);
  v = _mm512_inserti32x4(v, _mm_loadu_si128(at(apart[1])), 2);
  return reinterpret_cast<words>(_mm512_inserti32x4(v, _mm_loadu_si128(at(apart[2])), 3));
}
inline void store_pieces(std::byte* to, const index_t (&apart)[3], words v) {
  const auto at = [to](index_t offset) { return reinterpret_cast<__m128i_u*>(to + offset); };
  const auto all = reinterpret_cast<__m512i>(v);
  _mm_storeu_si128(at(apart[2]), _mm512_maskz_extracti32x4_epi32(all_8, all, 3));
  _mm_storeu_si128(at(apart[1]), _mm512_maskz_extracti32x4_epi32(all_8, all, 2));
  _mm_storeu_si128(at(apart[0]), _mm512_maskz_extracti32x4_epi32(all_8, all, 1));
  _mm_storeu_si128(at(0), _mm512_maskz_extracti32x4_epi32(all_8, all, 0));
}

inline words load_pieces(const std::byte* from, index_t step) {
  const auto* const first = reinterpret_cast<const __m128i_u*>(from);
  __m512i v = _mm512_castsi128_si512(_mm_loadu_si128(first));
  v = _mm512_inserti32x4(v, _mm_loadu_si128(reinterpret_cast<const __m128i_u*>(from + step)), 1);
  from += 2 * step;
  v = _mm512_inserti32x4(v, _mm_loadu_si128(reinterpret_cast<const __m128i_u*>(from)), 2);
  v = _mm512_inserti32x4(v, _mm_loadu_si128(reinterpret_cast<const __m128i_u*>(from + step)), 3);
  return reinterpret_cast<words>(v);
}
inline void store_pieces(std::byte* to, index_t step, words v) {
  const auto all = reinterpret_cast<__m512i>(v);
  _mm_storeu_si128(reinterpret_cast<__m128i_u*>(to),
                   _mm512_maskz_extracti32x4_epi32(all_8, all, 0));
  _mm_storeu_si128(reinterpret_cast<__m128i_u*>(to + step),
                   _mm512_maskz_extracti32x4_epi32(all_8, all, 1));
  to += 2 * step;
  _mm_storeu_si128(reinterpret_cast<__m128i_u*>(to),
                   _mm512_maskz_extracti32x4_epi32(all_8, all, 2));
  _mm_storeu_si128(reinterpret_cast<__m128i_u*>(to + step),
                   _mm512_maskz_extracti32x4_epi32(all_8, all, 3));
}

inline words pack_saturated(const ints (&v)[4], words offsets) {
  const auto* const wide = reinterpret_cast<const __m512i*>(v);
  const auto added = reinterpret_cast<__m512i>(offsets);
  const __m512i low = _mm512_adds_epi16(_mm512_packs_epi32(wide[0], wide[1]), added);
  const __m512i high = _mm512_adds_epi16(_mm512_packs_epi32(wide[2], wide[3]), added);
  return reinterpret_cast<words>(_mm512_packs_epi16(low, high));
}

inline ints doubled_high_product(ints a, ints b) {
  using longs [[gnu::vector_size(64)]] = std::uint64_t;
  using whole = __m512i;
  const auto x = reinterpret_cast<longs>(a);
  const auto y = reinterpret_cast<longs>(b);
  const auto even = reinterpret_cast<longs>(
      _mm512_maskz_mul_epi32(all_8, reinterpret_cast<whole>(x), reinterpret_cast<whole>(y)));
  const auto odd = reinterpret_cast<longs>(_mm512_maskz_mul_epi32(
      all_8, reinterpret_cast<whole>(x >> 32), reinterpret_cast<whole>(y >> 32)));
  return reinterpret_cast<ints>(
      _mm512_mask_blend_epi32(0xAAAA, reinterpret_cast<whole>((even + (1U << 30)) >> 31),
                              reinterpret_cast<whole>((odd + (1U << 30)) << 1)));
}

inline words pick_bytes(words v, words places) {
  return reinterpret_cast<words>(
      _mm512_shuffle_epi8(reinterpret_cast<__m512i>(v), reinterpret_cast<__m512i>(places)));
}

inline words high_products(words a, words b) {
  return reinterpret_cast<words>(
      _mm512_mulhi_epi16(reinterpret_cast<__m512i>(a), reinterpret_cast<__m512i>(b)));
}

inline words dot_pairs(words sum, words a, words b) {
  const __m512i products =
      _mm512_madd_epi16(reinterpret_cast<__m512i>(a), reinterpret_cast<__m512i>(b));
  // In assembly, or GCC regroups a tile's additions and runs out of registers.
  asm("vpaddd {%1, %0, %0|%0, %0, %1}" : "+v"(sum) : "v"(products));
  return sum;
}

OPKILN_END_TARGET
#endif

}  // namespace opkiln::detail::inline OPKILN_FLAGS::avx512
