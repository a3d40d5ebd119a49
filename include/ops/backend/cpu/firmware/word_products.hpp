// One step of each word tile. With the DSP extension each is a block of assembly, since the tiles
// need all but one or two of the registers, and compilers would put sums on the stack. All move
// `weights` on.
#pragma once

#include <cstdint>

#include <ops/backend/cpu/firmware/layer.hpp>
#include <ops/backend/cpu/isa/mcu.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::firmware {

using mcu::word;

#ifdef __ARM_FEATURE_SIMD32
// NOLINTBEGIN(readability-isolate-declaration): the registers that a block uses up.

// Four terms of two widened pixels, by two outputs: `a` and `b` are the first output's sums.
[[gnu::always_inline]] inline void add_run_to_pairs(word& a, word& b, word& c, word& d,
                                                    const code*& in, index_t /*apart*/,
                                                    const mcu::aliasing_word*& weights) {
  word first, second, pair, left, right;
  asm volatile(
      "ldrd %[first], %[second], [%[weights]], #8\n"
      "ldrd %[left], %[right], [%[in]], #8\n"
      "sxtb16 %[pair], %[first]\n"
      "smlad %[a], %[left], %[pair], %[a]\n"
      "smlad %[b], %[right], %[pair], %[b]\n"
      "sxtb16 %[pair], %[second]\n"
      "smlad %[c], %[left], %[pair], %[c]\n"
      "smlad %[d], %[right], %[pair], %[d]\n"
      "ldrd %[left], %[right], [%[in]], #8\n"
      "sxtb16 %[pair], %[first], ror #8\n"
      "smlad %[a], %[left], %[pair], %[a]\n"
      "smlad %[b], %[right], %[pair], %[b]\n"
      "sxtb16 %[pair], %[second], ror #8\n"
      "smlad %[c], %[left], %[pair], %[c]\n"
      "smlad %[d], %[right], %[pair], %[d]"
      : [a] "+r"(a), [b] "+r"(b), [c] "+r"(c), [d] "+r"(d), [in] "+r"(in), [weights] "+r"(weights),
        [first] "=r"(first), [second] "=r"(second), [pair] "=r"(pair), [left] "=r"(left),
        [right] "=r"(right)
      :
      : "memory");
}

// Four terms, as the pairs `even` and `odd`, by two outputs.
[[gnu::always_inline]] inline void add_run_to_two(word& a, word& b, word even, word odd,
                                                  const mcu::aliasing_word*& weights) {
  word first, second, pair;
  asm volatile(
      "ldrd %[first], %[second], [%[weights]], #8\n"
      "sxtb16 %[pair], %[first]\n"
      "smlad %[a], %[even], %[pair], %[a]\n"
      "sxtb16 %[pair], %[first], ror #8\n"
      "smlad %[a], %[odd], %[pair], %[a]\n"
      "sxtb16 %[pair], %[second]\n"
      "smlad %[b], %[even], %[pair], %[b]\n"
      "sxtb16 %[pair], %[second], ror #8\n"
      "smlad %[b], %[odd], %[pair], %[b]"
      : [a] "+&r"(a), [b] "+&r"(b), [weights] "+&r"(weights), [first] "=&r"(first),
        [second] "=&r"(second), [pair] "=&r"(pair)
      : [even] "r"(even), [odd] "r"(odd)
      : "memory");
}

// Four terms of one pixel, by four outputs.
[[gnu::always_inline]] inline void add_run_to_four(word (&sums)[4], const code*& in,
                                                   const mcu::aliasing_word*& weights) {
  const word four = mcu::load_word(in);
  in += 4;
  const word even = mcu::widen_pair<0>(four);
  const word odd = mcu::widen_pair<1>(four);
  add_run_to_two(sums[0], sums[1], even, odd, weights);
  add_run_to_two(sums[2], sums[3], even, odd, weights);
}

// One tap of four channels. `offsets` are minus the zero point, twice.
[[gnu::always_inline]] inline void add_tap_to_four(word (&sums)[4], const code* in, word offsets,
                                                   const mcu::aliasing_word*& weights) {
  word inputs = mcu::load_word(in);
  word taps, input_pair, tap_pair;
  asm volatile(
      "ldr %[taps], [%[weights]], #4\n"
      "sxtab16 %[input_pair], %[offsets], %[inputs]\n"
      "sxtb16 %[tap_pair], %[taps]\n"
      "smlabb %[a], %[input_pair], %[tap_pair], %[a]\n"
      "smlatt %[c], %[input_pair], %[tap_pair], %[c]\n"
      "sxtab16 %[inputs], %[offsets], %[inputs], ror #8\n"
      "sxtb16 %[taps], %[taps], ror #8\n"
      "smlabb %[b], %[inputs], %[taps], %[b]\n"
      "smlatt %[d], %[inputs], %[taps], %[d]"
      : [a] "+&r"(sums[0]), [b] "+&r"(sums[1]), [c] "+&r"(sums[2]), [d] "+&r"(sums[3]),
        [inputs] "+&r"(inputs), [weights] "+&r"(weights), [taps] "=&r"(taps),
        [input_pair] "=&r"(input_pair), [tap_pair] "=&r"(tap_pair)
      : [offsets] "r"(offsets)
      : "memory");
}

// NOLINTEND(readability-isolate-declaration)
#else

// The second pixel lies `apart` from the first.
[[gnu::always_inline]] inline void add_run_to_pairs(word& a, word& b, word& c, word& d,
                                                    const code*& in, index_t apart,
                                                    const mcu::aliasing_word*& weights) {
  const auto* const runs = reinterpret_cast<const code*>(weights);
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    a += static_cast<word>(in[i] * runs[i]);
    b += static_cast<word>(in[apart + i] * runs[i]);
    c += static_cast<word>(in[i] * runs[4 + i]);
    d += static_cast<word>(in[apart + i] * runs[4 + i]);
  }
  in += 4;
  weights += 2;
}

[[gnu::always_inline]] inline void add_run_to_four(word (&sums)[4], const code*& in,
                                                   const mcu::aliasing_word*& weights) {
  const auto* const runs = reinterpret_cast<const code*>(weights);
#pragma GCC unroll 16
  for (int i = 0; i < 16; ++i)
    sums[i % 4] += static_cast<word>(in[i / 4] * runs[(i % 4 * 4) + (i / 4)]);
  in += 4;
  weights += 4;
}

[[gnu::always_inline]] inline void add_tap_to_four(word (&sums)[4], const code* in, word offsets,
                                                   const mcu::aliasing_word*& weights) {
  const auto* const taps = reinterpret_cast<const code*>(weights++);
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i)
    sums[i] += static_cast<word>((in[i] + static_cast<std::int16_t>(offsets)) * taps[i]);
}
#endif

}  // namespace opkiln::detail::inline OPKILN_FLAGS::firmware
