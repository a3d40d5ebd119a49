// The SIMD primitives on AArch64. portable.hpp says what each one means.
#pragma once

#include <arm_neon.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include <ops/backend/cpu/isa/portable.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::neon {

struct target {
  using isa = opkiln::isa::neon;
  static constexpr index_t strip_elements = 131072;
  static bool available() { return true; }
};

inline constexpr int lanes = 4;
inline constexpr int registers = 32;
inline constexpr bool is_fallback = false;
inline constexpr bool multiplies_by_lane = true;

// The compiler's own vectors are NEON's, and for these it finds the right instructions.
using portable::floats;
using portable::gains_by_fetching_pages;
using portable::has_free_masks;
using portable::has_near_third_cache;
using portable::ints;
using portable::load_masked;
using portable::load_pieces;
using portable::load_repeated;
using portable::load_sides;
using portable::mask;
using portable::mask_of;
using portable::max;
using portable::min;
using portable::pinned;
using portable::store_pieces;
using portable::store_sides;
using portable::words;

inline floats multiply_add(floats a, floats b, floats c) { return vfmaq_f32(c, a, b); }
// Where a factor is one value repeated, this becomes a product by one lane.
// In assembly, or GCC moves the sums from register to register.
inline floats accumulate(floats sum, floats a, floats b) {
  asm("fmla %0.4s, %1.4s, %2.4s" : "+w"(sum) : "w"(a), "w"(b));
  return sum;
}
// Adds lane 0 or 1 of `a` times `b`. In assembly, or GCC first copies the lane to all.
[[gnu::always_inline]] inline floats accumulate_lane(floats sum, floats a, int lane, floats b) {
  if (lane == 0) {
    asm("fmla %0.4s, %2.4s, %1.s[0]" : "+w"(sum) : "w"(a), "w"(b));
  } else {
    asm("fmla %0.4s, %2.4s, %1.s[1]" : "+w"(sum) : "w"(a), "w"(b));
  }
  return sum;
}

inline floats square_root(floats v) { return vsqrtq_f32(v); }

inline ints round_to_ints(floats v) { return vcvtnq_s32_f32(v); }

inline words load_bytes(const void* from, index_t count) {
  if (count == 16) return reinterpret_cast<words>(vld1q_u8(static_cast<const std::uint8_t*>(from)));
  return portable::load_bytes(from, count);
}
inline void store_bytes(void* to, words v, index_t count) {
  auto* next = static_cast<std::uint8_t*>(to);
  if (count == 16) return vst1q_u8(next, reinterpret_cast<uint8x16_t>(v));
  const auto halves = reinterpret_cast<uint64x2_t>(v);
  std::uint64_t rest = halves[0];
  if ((count & 8) != 0) {
    std::memcpy(next, &rest, 8);
    rest = halves[1];
    next += 8;
  }
  if ((count & 4) != 0) {
    std::memcpy(next, &rest, 4);
    rest >>= 32;
    next += 4;
  }
  for (index_t i = 0; i < (count & 3); ++i, rest >>= 8) next[i] = static_cast<std::uint8_t>(rest);
}

inline floats permute(floats v, ints from) {
  const words bytes = (reinterpret_cast<words>(from) * 0x04040404U) + 0x03020100U;
  return reinterpret_cast<floats>(
      vqtbl1q_u8(reinterpret_cast<uint8x16_t>(v), reinterpret_cast<uint8x16_t>(bytes)));
}

inline words look_up_bytes(const std::uint8_t* table, words places) {
  auto rest = reinterpret_cast<uint8x16_t>(places);
  uint8x16_t found{};
  for (int i = 0; i < 256; i += 64, rest -= 64)
    found = vqtbx4q_u8(found, vld1q_u8_x4(table + i), rest);
  return reinterpret_cast<words>(found);
}

template <class Integer>
inline ints load_widened(const Integer* from) {
  constexpr bool is_signed = std::is_signed_v<Integer>;
  int16x4_t shorts;
  if constexpr (sizeof(Integer) == 1) {
    std::uint32_t four = 0;
    std::memcpy(&four, from, 4);
    const auto bytes = reinterpret_cast<uint8x8_t>(vdup_n_u32(four));
    shorts = vget_low_s16(is_signed ? vmovl_s8(reinterpret_cast<int8x8_t>(bytes))
                                    : reinterpret_cast<int16x8_t>(vmovl_u8(bytes)));
  } else {
    std::memcpy(&shorts, from, 8);
  }
  return is_signed ? vmovl_s16(shorts)
                   : reinterpret_cast<int32x4_t>(vmovl_u16(reinterpret_cast<uint16x4_t>(shorts)));
}

template <class Byte>
inline words load_shorts(const Byte* from) {
  const uint8x8_t bytes = vld1_u8(reinterpret_cast<const std::uint8_t*>(from));
  return std::is_signed_v<Byte>
             ? reinterpret_cast<words>(vmovl_s8(reinterpret_cast<int8x8_t>(bytes)))
             : reinterpret_cast<words>(vmovl_u8(bytes));
}

template <class Integer>
inline void store_narrowed(Integer* to, ints v) {
  const int16x4_t shorts = vmovn_s32(v);
  if constexpr (sizeof(Integer) == 1) {
    const std::int32_t four =
        reinterpret_cast<int32x2_t>(vmovn_s16(vcombine_s16(shorts, shorts)))[0];
    std::memcpy(to, &four, 4);
  } else {
    std::memcpy(to, &shorts, 8);
  }
}

inline floats load_float16(const float16* from) {
  float16x4_t halves;
  std::memcpy(&halves, from, 8);
  return vcvt_f32_f16(halves);
}
inline void store_float16(float16* to, floats v) {
  const float16x4_t halves = vcvt_f16_f32(v);
  std::memcpy(static_cast<void*>(to), &halves, 8);
}

inline words load_upper_halves(const std::uint16_t* from) {
  return vshll_n_u16(vld1_u16(from), 16);
}
inline void store_upper_halves(std::uint16_t* to, words v) { vst1_u16(to, vshrn_n_u32(v, 16)); }

inline words pack_saturated(const ints (&v)[4], words offsets) {
  const auto added = reinterpret_cast<int16x8_t>(offsets);
  const int16x8_t low = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(v[0]), v[1]), added);
  const int16x8_t high = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(v[2]), v[3]), added);
  return reinterpret_cast<words>(vqmovn_high_s16(vqmovn_s16(low), high));
}

inline ints doubled_high_product(ints a, ints b) { return vqrdmulhq_s32(a, b); }

inline words pick_bytes(words v, words places) {
  return reinterpret_cast<words>(
      vqtbl1q_u8(reinterpret_cast<uint8x16_t>(v), reinterpret_cast<uint8x16_t>(places)));
}

inline words high_products(words a, words b) {
  return reinterpret_cast<words>(
      vqdmulhq_s16(reinterpret_cast<int16x8_t>(a), reinterpret_cast<int16x8_t>(b)) >> 1);
}

// The first of each pair goes to the low half. A tile does that once for each operand, which leaves
// two instructions for eight products.
inline words dot_pairs(words sum, words a, words b) {
  const auto apart = [](words pairs) {
    const uint8x16_t order{0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
    return reinterpret_cast<int16x8_t>(vqtbl1q_s8(reinterpret_cast<int8x16_t>(pairs), order));
  };
  // In assembly, or GCC regroups a tile's additions and runs out of registers.
  asm("smlal %0.4s, %1.4h, %2.4h" : "+w"(sum) : "w"(apart(a)), "w"(apart(b)));
  asm("smlal2 %0.4s, %1.8h, %2.8h" : "+w"(sum) : "w"(apart(a)), "w"(apart(b)));
  return sum;
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::neon
