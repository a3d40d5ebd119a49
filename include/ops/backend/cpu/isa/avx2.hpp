// The SIMD primitives on AVX2 with FMA and F16C. portable.hpp says what each one means.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include <ops/backend.hpp>
#include <ops/backend/cpu/isa/region.hpp>
#include <ops/backend/cpu/isa/x86.hpp>
#include <ops/detail/base/flags.hpp>
#include <ops/half.hpp>
#include <ops/shape.hpp>

#define OPKILN_BEGIN_AVX2 OPKILN_BEGIN_TARGET("avx2,fma,f16c")

namespace opkiln::detail::inline OPKILN_FLAGS::avx2 {

struct target {
  using isa = opkiln::isa::avx2;
  static constexpr index_t strip_elements = 131072;
  static bool available() { return host_has(x86_feature::avx2); }
};

OPKILN_BEGIN_AVX2

inline constexpr int lanes = 8;
inline constexpr int registers = 16;
inline constexpr bool is_fallback = false;

using floats [[gnu::vector_size(32)]] = float;
using ints [[gnu::vector_size(32)]] = std::int32_t;
using words [[gnu::vector_size(32)]] = std::uint32_t;

inline floats multiply_add(floats a, floats b, floats c) { return _mm256_fmadd_ps(a, b, c); }
inline floats accumulate(floats sum, floats a, floats b) {
  asm volatile("vfmadd231ps {%2, %1, %0|%0, %1, %2}" : "+x"(sum) : "x"(a), "x"(b));
  return sum;
}
inline floats min(floats a, floats b) { return _mm256_min_ps(a, b); }
inline floats max(floats a, floats b) { return _mm256_max_ps(a, b); }
inline floats square_root(floats v) { return _mm256_sqrt_ps(v); }

template <class Vector>
inline Vector pinned(Vector v) {
  asm("" : "+x"(v));
  return v;
}

inline ints round_to_ints(floats v) { return reinterpret_cast<ints>(_mm256_cvtps_epi32(v)); }

inline constexpr bool multiplies_by_lane = false;
inline constexpr bool has_free_masks = false;
constexpr bool gains_by_fetching_pages() { return false; }
inline bool has_near_third_cache() { return !host_has(x86_feature::is_intel); }
using mask = words;  // The top bit of each lane.
inline mask mask_of(std::uint32_t bits) {
  return (words{} + bits) << words{31, 30, 29, 28, 27, 26, 25, 24};
}

inline floats load_masked(const float* from, mask chosen) {
  return _mm256_maskload_ps(from, reinterpret_cast<__m256i>(chosen));
}

inline words load_bytes(const void* from, index_t count) {
  const auto whole = static_cast<std::int32_t>(count / 4);
  const ints lane{0, 1, 2, 3, 4, 5, 6, 7};
  const auto v = reinterpret_cast<words>(_mm256_maskload_epi32(
      static_cast<const int*>(from), reinterpret_cast<__m256i>(lane < whole)));
  if (count % 4 == 0) return v;
  std::uint32_t rest = 0;
  for (index_t i = count; i % 4 != 0; --i)
    rest = (rest << 8) | static_cast<const std::uint8_t*>(from)[i - 1];
  return lane == whole ? words{} + rest : v;
}

// A ladder of plain stores: a masked store takes tens of cycles on Zen 2 and 3.
inline void store_bytes(void* to, words v, index_t count) {
  auto* next = static_cast<std::byte*>(to);
  const auto all = reinterpret_cast<__m256i>(v);
  if (count == 32) {
    std::memcpy(next, &all, 32);
    return;
  }
  __m128i part = _mm256_castsi256_si128(all);
  if ((count & 16) != 0) {
    std::memcpy(next, &part, 16);
    part = _mm256_extracti128_si256(all, 1);
    next += 16;
  }
  auto rest = static_cast<std::uint64_t>(_mm_cvtsi128_si64(part));
  if ((count & 8) != 0) {
    std::memcpy(next, &rest, 8);
    rest = static_cast<std::uint64_t>(_mm_extract_epi64(part, 1));
    next += 8;
  }
  if ((count & 4) != 0) {
    std::memcpy(next, &rest, 4);
    rest >>= 32;
    next += 4;
  }
  if ((count & 2) != 0) {
    std::memcpy(next, &rest, 2);
    rest >>= 16;
    next += 2;
  }
  if ((count & 1) != 0) std::memcpy(next, &rest, 1);
}

template <int Block>
inline floats load_repeated(const float* from) {
  static_assert(Block == 1);
  return _mm256_set1_ps(*from);
}

inline floats permute(floats v, ints from) {
  return _mm256_permutevar8x32_ps(v, reinterpret_cast<__m256i>(from));
}

// By sixteen rows. A place in another row saturates to a set top bit, for which a shuffle gives 0.
inline words look_up_bytes(const std::uint8_t* table, words places) {
  auto rest = reinterpret_cast<__m256i>(places);
  __m256i found = _mm256_setzero_si256();
  for (int i = 0; i < 256; i += 16, rest = _mm256_sub_epi8(rest, _mm256_set1_epi8(16))) {
    const __m256i row =
        _mm256_broadcastsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i_u*>(table + i)));
    found |= _mm256_shuffle_epi8(row, _mm256_adds_epu8(rest, _mm256_set1_epi8(0x70)));
  }
  return reinterpret_cast<words>(found);
}

template <class Integer>
inline ints load_widened(const Integer* from) {
  constexpr bool is_signed = std::is_signed_v<Integer>;
  if constexpr (sizeof(Integer) == 1) {
    const __m128i narrow = _mm_loadu_si64(from);
    return reinterpret_cast<ints>(is_signed ? _mm256_cvtepi8_epi32(narrow)
                                            : _mm256_cvtepu8_epi32(narrow));
  } else {
    const __m128i narrow = _mm_loadu_si128(reinterpret_cast<const __m128i_u*>(from));
    return reinterpret_cast<ints>(is_signed ? _mm256_cvtepi16_epi32(narrow)
                                            : _mm256_cvtepu16_epi32(narrow));
  }
}

template <class Byte>
inline words load_shorts(const Byte* from) {
  const __m128i narrow = _mm_loadu_si128(reinterpret_cast<const __m128i_u*>(from));
  return reinterpret_cast<words>(std::is_signed_v<Byte> ? _mm256_cvtepi8_epi16(narrow)
                                                        : _mm256_cvtepu8_epi16(narrow));
}

template <class Integer>
inline void store_narrowed(Integer* to, ints v) {
  // Each half gathers its low parts at its start; then the halves are joined.
  const __m256i low_parts =
      sizeof(Integer) == 1 ? _mm256_set1_epi32(0x0C080400) : _mm256_set1_epi64x(0x0D0C090805040100);
  const __m256i gathered = _mm256_shuffle_epi8(reinterpret_cast<__m256i>(v), low_parts);
  const __m128i low = _mm256_castsi256_si128(gathered);
  const __m128i high = _mm256_extracti128_si256(gathered, 1);
  if constexpr (sizeof(Integer) == 1) {
    _mm_storeu_si64(to, _mm_unpacklo_epi32(low, high));
  } else {
    _mm_storeu_si128(reinterpret_cast<__m128i_u*>(to), _mm_unpacklo_epi64(low, high));
  }
}

inline floats load_float16(const float16* from) {
  return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i_u*>(from)));
}
inline void store_float16(float16* to, floats v) {
  _mm_storeu_si128(reinterpret_cast<__m128i_u*>(to), _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

inline words load_upper_halves(const std::uint16_t* from) {
  const __m256i twice =
      _mm256_broadcastsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i_u*>(from)));
  const words places{0x0100FFFF, 0x0302FFFF, 0x0504FFFF, 0x0706FFFF,
                     0x0908FFFF, 0x0B0AFFFF, 0x0D0CFFFF, 0x0F0EFFFF};
  return reinterpret_cast<words>(_mm256_shuffle_epi8(twice, reinterpret_cast<__m256i>(places)));
}
inline void store_upper_halves(std::uint16_t* to, words v) {
  const __m256i gathered =
      _mm256_shuffle_epi8(reinterpret_cast<__m256i>(v), _mm256_set1_epi64x(0x0F0E0B0A07060302));
  _mm_storeu_si128(reinterpret_cast<__m128i_u*>(to),
                   _mm_blend_epi32(_mm256_castsi256_si128(gathered),
                                   _mm256_extracti128_si256(gathered, 1), 0xC));
}

inline words load_sides(const std::byte* low, const std::byte* high) {
  return reinterpret_cast<words>(_mm256_loadu2_m128i(reinterpret_cast<const __m128i_u*>(high),
                                                     reinterpret_cast<const __m128i_u*>(low)));
}
inline void store_sides(std::byte* low, std::byte* high, words v) {
  const auto all = reinterpret_cast<__m256i>(v);
  _mm_storeu_si128(reinterpret_cast<__m128i_u*>(high), _mm256_extracti128_si256(all, 1));
  _mm_storeu_si128(reinterpret_cast<__m128i_u*>(low), _mm256_castsi256_si128(all));
}

inline words load_pieces(const std::byte* from, index_t step) {
  return load_sides(from, from + step);
}
inline void store_pieces(std::byte* to, index_t step, words v) {
  const auto all = reinterpret_cast<__m256i>(v);
  _mm_storeu_si128(reinterpret_cast<__m128i_u*>(to), _mm256_castsi256_si128(all));
  _mm_storeu_si128(reinterpret_cast<__m128i_u*>(to + step), _mm256_extracti128_si256(all, 1));
}

inline words pack_saturated(const ints (&v)[4], words offsets) {
  const auto* const wide = reinterpret_cast<const __m256i*>(v);
  const auto added = reinterpret_cast<__m256i>(offsets);
  const __m256i low = _mm256_adds_epi16(_mm256_packs_epi32(wide[0], wide[1]), added);
  const __m256i high = _mm256_adds_epi16(_mm256_packs_epi32(wide[2], wide[3]), added);
  return reinterpret_cast<words>(_mm256_packs_epi16(low, high));
}

inline ints doubled_high_product(ints a, ints b) {
  using longs [[gnu::vector_size(32)]] = std::uint64_t;
  using whole = __m256i;
  const auto x = reinterpret_cast<longs>(a);
  const auto y = reinterpret_cast<longs>(b);
  const auto even = reinterpret_cast<longs>(
      _mm256_mul_epi32(reinterpret_cast<whole>(x), reinterpret_cast<whole>(y)));
  const auto odd = reinterpret_cast<longs>(
      _mm256_mul_epi32(reinterpret_cast<whole>(x >> 32), reinterpret_cast<whole>(y >> 32)));
  return reinterpret_cast<ints>(
      _mm256_blend_epi32(reinterpret_cast<whole>((even + (1U << 30)) >> 31),
                         reinterpret_cast<whole>((odd + (1U << 30)) << 1), 0xAA));
}

inline words pick_bytes(words v, words places) {
  return reinterpret_cast<words>(
      _mm256_shuffle_epi8(reinterpret_cast<__m256i>(v), reinterpret_cast<__m256i>(places)));
}

inline words high_products(words a, words b) {
  return reinterpret_cast<words>(
      _mm256_mulhi_epi16(reinterpret_cast<__m256i>(a), reinterpret_cast<__m256i>(b)));
}

inline words dot_pairs(words sum, words a, words b) {
  const __m256i products =
      _mm256_madd_epi16(reinterpret_cast<__m256i>(a), reinterpret_cast<__m256i>(b));
  // In assembly, or GCC regroups a tile's additions and runs out of registers.
  asm("vpaddd {%1, %0, %0|%0, %0, %1}" : "+x"(sum) : "x"(products));
  return sum;
}

OPKILN_END_TARGET

}  // namespace opkiln::detail::inline OPKILN_FLAGS::avx2
