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

static_assert(std::endian::native == std::endian::little, "opkiln needs a little-endian processor");

}  // namespace opkiln::detail::inline OPKILN_FLAGS::mcu
