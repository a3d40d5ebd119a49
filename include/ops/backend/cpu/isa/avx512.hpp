// The SIMD primitives on AVX-512 with VNNI and VBMI. portable.hpp says what each one means.
#pragma once

#include <cstdint>
#include <type_traits>

#include <ops/backend.hpp>
#include <ops/backend/cpu/isa/region.hpp>
#include <ops/backend/cpu/isa/x86.hpp>
#include <ops/half.hpp>
#include <ops/shape.hpp>

#define OPKILN_BEGIN_AVX512 \
  OPKILN_BEGIN_TARGET("avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni,avx512vbmi")

namespace opkiln::detail::avx512 {

struct target {
  using isa = opkiln::isa::avx512;
  static bool available() { return host_x86_features().avx512; }
};

OPKILN_BEGIN_AVX512

inline constexpr int lanes = 16;
inline constexpr int registers = 32;
inline constexpr bool has_dot_quads = true;

using floats [[gnu::vector_size(64)]] = float;
using ints [[gnu::vector_size(64)]] = std::int32_t;
using words [[gnu::vector_size(64)]] = std::uint32_t;

inline floats multiply_add(floats a, floats b, floats c) { return _mm512_fmadd_ps(a, b, c); }
inline floats min(floats a, floats b) { return _mm512_min_ps(a, b); }
inline floats max(floats a, floats b) { return _mm512_max_ps(a, b); }

template <class Vector>
inline Vector pinned(Vector v) {
  asm("" : "+v"(v));
  return v;
}

inline ints round_to_ints(floats v) { return reinterpret_cast<ints>(_mm512_cvtps_epi32(v)); }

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
  } else if constexpr (Block == 4) {
    return _mm512_broadcast_f32x4(_mm_loadu_ps(from));
  } else {
    return _mm512_broadcast_f32x8(_mm256_loadu_ps(from));
  }
}

inline floats permute(floats v, ints from) {
  return _mm512_permutexvar_ps(reinterpret_cast<__m512i>(from), v);
}

template <int Block>
inline floats even_blocks(floats low, floats high) {
  if constexpr (Block == 1) {
    return __builtin_shufflevector(low, high, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28,
                                   30);
  } else {
    return _mm512_shuffle_f32x4(low, high, Block == 4 ? 0x88 : 0x44);
  }
}

template <class Integer>
inline ints load_widened(const Integer* from) {
  constexpr bool is_signed = std::is_signed_v<Integer>;
  if constexpr (sizeof(Integer) == 1) {
    const __m128i narrow = _mm_loadu_si128(reinterpret_cast<const __m128i_u*>(from));
    return reinterpret_cast<ints>(is_signed ? _mm512_cvtepi8_epi32(narrow)
                                            : _mm512_cvtepu8_epi32(narrow));
  } else {
    const __m256i narrow = _mm256_loadu_si256(reinterpret_cast<const __m256i_u*>(from));
    return reinterpret_cast<ints>(is_signed ? _mm512_cvtepi16_epi32(narrow)
                                            : _mm512_cvtepu16_epi32(narrow));
  }
}

template <class Integer>
inline void store_narrowed(Integer* to, ints v) {
  const auto wide = reinterpret_cast<__m512i>(v);
  if constexpr (sizeof(Integer) == 1) {
    _mm_storeu_si128(reinterpret_cast<__m128i_u*>(to), _mm512_cvtepi32_epi8(wide));
  } else {
    _mm256_storeu_si256(reinterpret_cast<__m256i_u*>(to), _mm512_cvtepi32_epi16(wide));
  }
}

inline floats load_float16(const float16* from) {
  return _mm512_cvtph_ps(_mm256_loadu_si256(reinterpret_cast<const __m256i_u*>(from)));
}
inline void store_float16(float16* to, floats v) {
  // The masked form: without optimisation, GCC's plain one is a macro that warns.
  _mm256_storeu_si256(reinterpret_cast<__m256i_u*>(to),
                      _mm512_maskz_cvtps_ph(0xFFFF, v, _MM_FROUND_TO_NEAREST_INT));
}

inline words dot_pairs(words sum, words a, words b) {
  return reinterpret_cast<words>(_mm512_dpwssd_epi32(
      reinterpret_cast<__m512i>(sum), reinterpret_cast<__m512i>(a), reinterpret_cast<__m512i>(b)));
}
inline words dot_quads(words sum, words a, words b) {
  return reinterpret_cast<words>(_mm512_dpbusd_epi32(
      reinterpret_cast<__m512i>(sum), reinterpret_cast<__m512i>(a), reinterpret_cast<__m512i>(b)));
}

OPKILN_END_TARGET

}  // namespace opkiln::detail::avx512
