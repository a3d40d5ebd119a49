// Arm's M-profile vector extension, on integers. It is in assembly: from the intrinsics, g++ 12
// makes loops three times as long, without their hardware counters.
#pragma once

#include <cstdint>

#include <ops/backend/cpu/isa/mcu.hpp>

#ifdef __ARM_FEATURE_MVE
namespace opkiln::detail::inline OPKILN_FLAGS::helium {
// NOLINTBEGIN(readability-non-const-parameter): it misses what assembly writes.

// Only firmware plans have vector kernels. All others take those of `mcu`.
struct target : mcu::target {
  using isa = opkiln::isa::helium;
};

using ints [[gnu::vector_size(16)]] = std::int32_t;
using words [[gnu::vector_size(16)]] = std::uint32_t;

// Four elements, each widened to a lane. It moves `from` past them.
template <class Element>
[[gnu::always_inline]] inline ints load_next(const Element*& from) {
  const auto& four = *reinterpret_cast<const Element(*)[4]>(from);
  ints v;
  if constexpr (sizeof(Element) == 4) {
    asm("vldrw.u32 %q0, [%1], #16" : "=w"(v), "+r"(from) : "m"(four));
  } else if constexpr (Element(-1) < 0) {
    asm("vldrb.s32 %q0, [%1], #4" : "=w"(v), "+l"(from) : "m"(four));
  } else {
    asm("vldrb.u32 %q0, [%1], #4" : "=w"(v), "+l"(from) : "m"(four));
  }
  return v;
}

// Each lane's low bits.
template <class Element>
[[gnu::always_inline]] inline void store_next(Element*& to, ints v) {
  if constexpr (sizeof(Element) == 4) {
    asm volatile("vstrw.32 %q1, [%0], #16" : "+r"(to) : "w"(v) : "memory");
  } else {
    asm volatile("vstrb.32 %q1, [%0], #4" : "+l"(to) : "w"(v) : "memory");
  }
}

// From one lane to four.
[[gnu::always_inline]] inline void store_first(std::int8_t* to, ints v, index_t count) {
  asm volatile(
      "dlstp.32 lr, %2\n"
      "1: vstrb.32 %q1, [%0]\n"
      "letp lr, 1b"
      :
      : "l"(to), "w"(v), "r"(count)
      : "lr", "memory");
}

[[gnu::always_inline]] inline ints wrapped_sum(ints a, std::int32_t each) {
  asm("vadd.i32 %q0, %q1, %2" : "=w"(a) : "w"(a), "r"(each));
  return a;
}

[[gnu::always_inline]] inline ints smaller(ints a, ints b) {
  asm("vmin.s32 %q0, %q1, %q2" : "=w"(a) : "w"(a), "w"(b));
  return a;
}
[[gnu::always_inline]] inline ints larger(ints a, ints b) {
  asm("vmax.s32 %q0, %q1, %q2" : "=w"(a) : "w"(a), "w"(b));
  return a;
}

// (a * b + 2^30) >> 31, for b >= 0.
[[gnu::always_inline]] inline ints doubled_high_product(ints a, ints b) {
  asm("vqrdmulh.s32 %q0, %q1, %q2" : "=w"(a) : "w"(a), "w"(b));
  return a;
}

// To the right where `bits` is negative, with ties upward.
[[gnu::always_inline]] inline ints rounding_shift_left(ints v, ints bits) {
  asm("vrshl.s32 %q0, %q1, %q2" : "=w"(v) : "w"(v), "w"(bits));
  return v;
}

// Before a shift to the right, it turns ties upward into ties away from zero.
[[gnu::always_inline]] inline ints lowered_if_negative(ints v) {
  asm("vqadd.s32 %q0, %q1, %q2" : "=w"(v) : "w"(v), "w"(v >> 31));
  return v;
}

// NOLINTEND(readability-non-const-parameter)
}  // namespace opkiln::detail::inline OPKILN_FLAGS::helium
#endif
