// Arithmetic on pairs of int16 in a 32-bit word: one instruction each with Arm's DSP extension, and
// plain C++ elsewhere.
#pragma once

#include <bit>
#include <cstdint>

#include <ops/backend/cpu/isa/portable.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::mcu {

// What has no kernel here takes the portable one.
struct target : portable::target {
  using isa = opkiln::isa::mcu;
  static constexpr index_t strip_elements = 4096;  // There is no cache, and little memory.
};

using word = std::uint32_t;
using aliasing_word [[gnu::may_alias]] = word;

#ifdef __ARM_FEATURE_SIMD32
inline constexpr bool has_pairs = true;
#else
inline constexpr bool has_pairs = false;
#endif
#if defined(__ARM_FEATURE_UNALIGNED) || defined(__x86_64__)
inline constexpr bool has_unaligned_words = true;
#else
inline constexpr bool has_unaligned_words = false;
#endif

// Keeps a loop that copies or fills from becoming a call of the C library's, which is larger.
template <class Value>
[[gnu::always_inline]] inline Value held(Value value) {
  asm("" : "+r"(value));
  return value;
}

// These two take any alignment.
[[gnu::always_inline]] inline word load_word(const std::int8_t* from) {
  word four = 0;
  __builtin_memcpy(&four, from, sizeof four);
  return four;
}
[[gnu::always_inline]] inline void copy_word(std::int8_t* to, const std::int8_t* from) {
  const word four = held(load_word(from));
  __builtin_memcpy(to, &four, sizeof four);
}

// These two move their aligned address past the words.
[[gnu::always_inline]] inline void load_two(const aliasing_word*& from, word& first, word& second) {
#ifdef __ARM_FEATURE_SIMD32
  asm volatile("ldrd %0, %1, [%2], #8" : "=&r"(first), "=&r"(second), "+r"(from) : : "memory");
#else
  first = *from++;
  second = *from++;
#endif
}
[[gnu::always_inline]] inline void store_two(aliasing_word*& to, word first, word second) {
#ifdef __ARM_FEATURE_SIMD32
  asm volatile("strd %1, %2, [%0], #8" : "+&r"(to) : "r"(first), "r"(second) : "memory");
#else
  *to++ = first;
  *to++ = second;
#endif
}

[[gnu::always_inline]] inline word pair_of(std::int32_t low, std::int32_t high) {
  return (static_cast<word>(low) & 0xFFFFU) | (static_cast<word>(high) << 16);
}

// `offsets` plus the signed bytes `First` and `First + 2` of `codes`.
template <int First>
[[gnu::always_inline]] inline word widen_pair(word codes, word offsets) {
#ifdef __ARM_FEATURE_SIMD32
  word pair;  // No intrinsic has the rotation.
  asm("sxtab16 %0, %1, %2, ror %3" : "=r"(pair) : "r"(offsets), "r"(codes), "n"(8 * First));
  return pair;
#else
  return pair_of(
      static_cast<std::int8_t>(codes >> (8 * First)) + static_cast<std::int16_t>(offsets),
      static_cast<std::int8_t>(codes >> (8 * First + 16)) +
          static_cast<std::int16_t>(offsets >> 16));
#endif
}
template <int First>
[[gnu::always_inline]] inline word widen_pair(word codes) {
#ifdef __ARM_FEATURE_SIMD32
  word pair;
  asm("sxtb16 %0, %1, ror %2" : "=r"(pair) : "r"(codes), "n"(8 * First));
  return pair;
#else
  return widen_pair<First>(codes, 0);
#endif
}

// The low, or the high, halves of both.
[[gnu::always_inline]] inline word low_halves(word a, word b) {
#ifdef __ARM_FEATURE_SIMD32
  asm("pkhbt %0, %1, %2, lsl 16" : "=r"(a) : "r"(a), "r"(b));
  return a;
#else
  return (a & 0xFFFFU) | (b << 16);
#endif
}
[[gnu::always_inline]] inline word high_halves(word a, word b) {
#ifdef __ARM_FEATURE_SIMD32
  asm("pkhtb %0, %1, %2, asr 16" : "=r"(a) : "r"(b), "r"(a));
  return a;
#else
  return (a >> 16) | (b & 0xFFFF0000U);
#endif
}

// The paired multiply-add.
[[gnu::always_inline]] inline word dot_pair(word sum, word a, word b) {
#ifdef __ARM_FEATURE_SIMD32
  asm("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
#else
  const auto half = [](word pair) { return static_cast<word>(static_cast<std::int16_t>(pair)); };
  return sum + (half(a) * half(b)) + (half(a >> 16) * half(b >> 16));
#endif
}

// The larger of each signed byte.
[[gnu::always_inline]] inline word larger_bytes(word a, word b) {
#ifdef __ARM_FEATURE_SIMD32
  word larger;
  asm("ssub8 %0, %1, %2\n"
      "sel %0, %1, %2"
      : "=&r"(larger)
      : "r"(a), "r"(b)
      : "cc");
  return larger;
#else
  word larger = 0;
  for (int shift = 0; shift < 32; shift += 8) {
    const bool is_first =
        static_cast<std::int8_t>(a >> shift) > static_cast<std::int8_t>(b >> shift);
    larger |= (is_first ? a : b) & (0xFFU << shift);
  }
  return larger;
#endif
}

// `sum + a * b / 2^32`, with ties upward. It wraps.
[[gnu::always_inline]] inline std::int32_t add_high_product(std::int32_t sum, std::int32_t a,
                                                            std::int32_t b) {
#ifdef __ARM_FEATURE_SIMD32
  asm("smmlar %0, %1, %2, %3" : "=r"(sum) : "r"(a), "r"(b), "r"(sum));
  return sum;
#else
  const auto high = static_cast<word>(((std::int64_t{a} * b) + (std::int64_t{1} << 31)) >> 32);
  return static_cast<std::int32_t>(static_cast<word>(sum) + high);
#endif
}

// `(a + odd) / 2`, rounded down and saturated to 8 bits.
[[gnu::always_inline]] inline std::int32_t half_sum_as_code(std::int32_t a, std::int32_t odd) {
#ifdef __ARM_FEATURE_SIMD32
  asm("qadd %0, %1, %2\n"
      "ssat %0, #8, %0, asr #1"
      : "=r"(a)
      : "r"(a), "r"(odd));
  return a;
#else
  const std::int32_t half = (a >> 1) + (a & 1) + (odd >> 1);
  return half < -128 ? -128 : half > 127 ? 127 : half;
#endif
}

static_assert(std::endian::native == std::endian::little, "opkiln needs a little-endian processor");

}  // namespace opkiln::detail::inline OPKILN_FLAGS::mcu
