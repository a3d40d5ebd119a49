// The SIMD primitives on the compiler's own 128-bit vectors. This file says what each one means;
// every other instruction set defines the same names.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <ops/backend.hpp>
#include <ops/detail/base/flags.hpp>
#include <ops/detail/core/integer.hpp>
#include <ops/half.hpp>
#include <ops/shape.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::portable {

// Passing this tag finds the functions of this namespace.
struct target {
  using isa = opkiln::isa::portable;
  // Of a fused convolution's strips, which stay in the second cache. Shorter ones spend more on
  // moving the rows that they share.
  static constexpr index_t strip_elements = 131072;
  static constexpr bool available() { return true; }
};

inline constexpr int lanes = 4;  // Of 32 bits.
inline constexpr int registers = 16;
// True for a set that few processors are left with. Its kernels have fewer tiles.
inline constexpr bool is_fallback = true;

using floats [[gnu::vector_size(16)]] = float;
using ints [[gnu::vector_size(16)]] = std::int32_t;
using words [[gnu::vector_size(16)]] = std::uint32_t;  // For bits, and for sums that wrap.

// a * b + c, fused or not.
inline floats multiply_add(floats a, floats b, floats c) { return (a * b) + c; }
// The same, in the register that holds the sum. Left to choose, GCC moves a tile's sums about.
inline floats accumulate(floats sum, floats a, floats b) { return (a * b) + sum; }
// Both give `b` if either is NaN.
inline floats min(floats a, floats b) { return a < b ? a : b; }
inline floats max(floats a, floats b) { return a > b ? a : b; }

inline floats square_root(floats v) {
#ifdef __SSE2__
  return __builtin_ia32_sqrtps(v);
#else
  return floats{__builtin_sqrtf(v[0]), __builtin_sqrtf(v[1]), __builtin_sqrtf(v[2]),
                __builtin_sqrtf(v[3])};
#endif
}

// Hides a value from the optimiser: it is computed here, rounded, and held in a register.
template <class Vector>
inline Vector pinned(Vector v) {
#if defined(__x86_64__)
  asm("" : "+x"(v));
#elif defined(__aarch64__)
  asm("" : "+w"(v));
#else
  asm("" : "+m"(v));
#endif
  return v;
}

// To the nearest integer, ties to even. What is too low gives the lowest; nothing may be too high.
inline ints round_to_ints(floats v) {
#ifdef __SSE2__
  return __builtin_ia32_cvtps2dq(v);
#else
  v = max(v, floats{} - 0x1p31F);
  // From 2^23 on floats are whole, so adding that much rounds.
  const auto big =
      reinterpret_cast<floats>((reinterpret_cast<words>(v) & 0x80000000U) | 0x4B000000U);
  const floats rounded = pinned(v + big) - big;
  // One comparison, of the bits: for Helium, g++ 12 joins the masks of two in lane 0 alone.
  const ints has_fraction = (reinterpret_cast<words>(v) & 0x7FFFFFFFU) < 0x4B000000U;
  return __builtin_convertvector(has_fraction ? rounded : v, ints);
#endif
}

// True if a product can take one lane of a vector for all lanes, at no cost. Such a set also has
// `accumulate_lane`.
inline constexpr bool multiplies_by_lane = false;
// True if a masked load is as fast as a plain one.
inline constexpr bool has_free_masks = false;
// True if a long stream from memory is faster when its coming pages are prefetched.
constexpr bool gains_by_fetching_pages() { return false; }
// Whether the third cache is so quick that fetching from it early gains nothing.
constexpr bool has_near_third_cache() { return false; }
// Chooses lanes: bit i of `bits` stands for lane i.
using mask = std::uint32_t;
inline mask mask_of(std::uint32_t bits) { return bits; }

[[gnu::noinline]] inline floats load_some_lanes(const float* from, mask chosen) {
  return floats{(chosen & 1U) != 0 ? from[0] : 0, (chosen & 2U) != 0 ? from[1] : 0,
                (chosen & 4U) != 0 ? from[2] : 0, (chosen & 8U) != 0 ? from[3] : 0};
}

// The other lanes are zero, and their memory is not touched.
inline floats load_masked(const float* from, mask chosen) {
  if (rarely(chosen != 0xF)) return load_some_lanes(from, chosen);
  floats v;
  std::memcpy(&v, from, sizeof v);
  return v;
}

// Fewer bytes than a vector has, or as many. The rest is loaded as zero.
inline words load_bytes(const void* from, index_t count) {
  words v{};
  std::memcpy(&v, from, static_cast<std::size_t>(count));
  return v;
}
inline void store_bytes(void* to, words v, index_t count) {
  std::memcpy(to, &v, static_cast<std::size_t>(count));
}

// `Block` floats, repeated to fill the vector. Block is 1, or 4 if a vector holds four of those.
template <int Block>
inline floats load_repeated(const float* from) {
  return floats{*from, *from, *from, *from};
}

// Lane i of the result is lane `from[i]` of `v`.
inline floats permute(floats v, ints from) {
  return floats{v[from[0]], v[from[1]], v[from[2]], v[from[3]]};
}

// Each byte of `places` becomes that byte of a table of 256.
inline words look_up_bytes(const std::uint8_t* table, words places) {
  using bytes [[gnu::vector_size(16)]] = std::uint8_t;
  auto each = reinterpret_cast<bytes>(places);
  for (int i = 0; i < 4 * lanes; ++i) each[i] = table[each[i]];
  return reinterpret_cast<words>(each);
}

// One 8- or 16-bit integer per lane, extended as its type says.
template <class Integer>
inline ints load_widened(const Integer* from) {
  Integer narrow[lanes];
  std::memcpy(narrow, from, sizeof narrow);
  return ints{narrow[0], narrow[1], narrow[2], narrow[3]};
}

// Two 8-bit integers per lane, each extended to 16 bits as its type says.
template <class Byte>
inline words load_shorts(const Byte* from) {
  using shorts [[gnu::vector_size(16)]] = std::int16_t;
  Byte narrow[2 * lanes];
  std::memcpy(narrow, from, sizeof narrow);
  return reinterpret_cast<words>(shorts{narrow[0], narrow[1], narrow[2], narrow[3], narrow[4],
                                        narrow[5], narrow[6], narrow[7]});
}

// The low 8 or 16 bits of each lane.
template <class Integer>
inline void store_narrowed(Integer* to, ints v) {
  const Integer narrow[lanes] = {static_cast<Integer>(v[0]), static_cast<Integer>(v[1]),
                                 static_cast<Integer>(v[2]), static_cast<Integer>(v[3])};
  std::memcpy(to, narrow, sizeof narrow);
}

inline floats load_float16(const float16* from) {
  const auto half =
      reinterpret_cast<words>(load_widened(reinterpret_cast<const std::uint16_t*>(from)));
  const words magnitude = half & 0x7FFFU;
  const floats subnormal =
      __builtin_convertvector(reinterpret_cast<ints>(magnitude), floats) * 0x1p-24F;
  const words normal = (magnitude << 13) + (magnitude >= 0x7C00U ? 0x70000000U : 0x38000000U);
  return reinterpret_cast<floats>(
      (magnitude < 0x400U ? reinterpret_cast<words>(subnormal) : normal) |
      ((half & 0x8000U) << 16));
}

// Rounds to nearest, ties to even, with the steps of `float16`'s constructor.
inline void store_float16(float16* to, floats v) {
  const auto all = reinterpret_cast<words>(v);
  const words magnitude = all & 0x7FFFFFFFU;
  const words subnormal =
      reinterpret_cast<words>(reinterpret_cast<floats>(magnitude) + 0.5F) & 0x7FFU;
  const words normal = (magnitude - 0x38000000U + 0xFFFU + ((magnitude >> 13) & 1U)) >> 13;
  words half = magnitude < 0x38800000U ? subnormal : normal;
  half = magnitude >= 0x47800000U ? words{} + 0x7C00U : half;
  half = magnitude > 0x7F800000U ? 0x7E00U | ((magnitude >> 13) & 0x1FFU) : half;
  store_narrowed(reinterpret_cast<std::uint16_t*>(to),
                 reinterpret_cast<ints>(half | ((all >> 16) & 0x8000U)));
}

// One 16-bit value per lane, as its upper half. The lower half is loaded as zero.
inline words load_upper_halves(const std::uint16_t* from) {
  return reinterpret_cast<words>(load_widened(from)) << 16;
}
inline void store_upper_halves(std::uint16_t* to, words v) {
  store_narrowed(to, reinterpret_cast<ints>(v >> 16));
}

// Each half of a vector has an address of its own. If the two are equal, the low half is stored.
inline words load_sides(const std::byte* low, const std::byte* high) {
  std::uint64_t sides[2];
  std::memcpy(&sides[0], low, 8);
  std::memcpy(&sides[1], high, 8);
  return load_bytes(sides, 16);
}
inline void store_sides(std::byte* low, std::byte* high, words v) {
  std::memcpy(high, reinterpret_cast<const std::byte*>(&v) + 8, 8);
  std::memcpy(low, &v, 8);
}

// A vector is made of pieces of 16 bytes. These find them `step` bytes apart in memory, in order.
inline words load_pieces(const std::byte* from, index_t /*step*/) {
  words v;
  std::memcpy(&v, from, sizeof v);
  return v;
}
inline void store_pieces(std::byte* to, index_t /*step*/, words v) {
  std::memcpy(to, &v, sizeof v);
}

// Adds an offset of at most 128 in size, given in both halves of every lane, and saturates to
// int8. Lane j of each piece of the result holds the four lanes of that piece of `v[j]`.
inline words pack_saturated(const ints (&v)[4], words offsets) {
  const ints offset = reinterpret_cast<ints>(offsets) >> 16;
  const ints low = -128 - offset;
  const ints high = 127 - offset;
  words packed{};
#ifndef __NVCC__
#pragma GCC unroll 4
#endif
  for (int j = 0; j < 4; ++j) {
    const ints raised = v[j] < low ? low : v[j];
    store_narrowed(reinterpret_cast<std::int8_t*>(&packed) + (j * lanes),
                   (raised > high ? high : raised) + offset);
  }
  return packed;
}

// (a * b + 2^30) >> 31, for b >= 0.
inline ints doubled_high_product(ints a, ints b) {
  ints high{};
  for (int i = 0; i < lanes; ++i)
    high[i] = static_cast<std::int32_t>(((std::int64_t{a[i]} * b[i]) + (1 << 30)) >> 31);
  return high;
}

// Each byte of `places` becomes that byte of its piece of `v`, or 0 if its top bit is set.
inline words pick_bytes(words v, words places) {
  using bytes [[gnu::vector_size(16)]] = std::int8_t;
  const auto each = reinterpret_cast<bytes>(places);
  bytes picked{};
  for (int i = 0; i < 4 * lanes; ++i) picked[i] = reinterpret_cast<bytes>(v)[each[i] & 15];
  return reinterpret_cast<words>(picked & (each >= 0));
}

// (a * b) >> 16 of each int16. One factor is not the lowest.
inline words high_products(words a, words b) {
  using shorts [[gnu::vector_size(16)]] = short;
  auto x = reinterpret_cast<shorts>(a);
  const auto y = reinterpret_cast<shorts>(b);
#ifdef __SSE2__
  x = __builtin_ia32_pmulhw128(x, y);
#else
  for (int i = 0; i < 2 * lanes; ++i) x[i] = static_cast<short>((x[i] * y[i]) >> 16);
#endif
  return reinterpret_cast<words>(x);
}

// Adds to each lane the dot product of the two int16 in that lane of `a` and of `b`.
inline words dot_pairs(words sum, words a, words b) {
#ifdef __SSE2__
  using shorts [[gnu::vector_size(16)]] = short;
  return sum + reinterpret_cast<words>(__builtin_ia32_pmaddwd128(reinterpret_cast<shorts>(a),
                                                                 reinterpret_cast<shorts>(b)));
#else
  const auto upper = [](words v) {
    return reinterpret_cast<words>(reinterpret_cast<ints>(v) >> 16);
  };
  return sum + (upper(a << 16) * upper(b << 16)) + (upper(a) * upper(b));
#endif
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::portable
