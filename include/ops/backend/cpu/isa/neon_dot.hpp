// NEON with the dot product. It adds one kind of integer product, and shares all else with NEON.
#pragma once

#ifdef __linux__
#include <sys/auxv.h>
#endif

#include <ops/backend/cpu/isa/neon.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::neon_dot {

using neon::words;

// Assemblers refuse SDOT unless the whole file is for Armv8.2, so it is written as its number.
// These symbols give each register's.
#define OPKILN_NUMBER_REGISTERS                                                                    \
  ".ifndef .Lopkiln_v0\n"                                                                          \
  ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n" \
  ".equ .Lopkiln_v\\n, \\n\n"                                                                      \
  ".endr\n"                                                                                        \
  ".endif\n"

// Four int8 inputs by four int8 weights. In assembly, so that it inlines into plain NEON kernels.
struct quad_products {
  using vector = words;
  using signed_inputs = void;
  static constexpr int depth = 4;
  static constexpr int temporaries = 0;

  static words add(words sum, words inputs, words weights) {
    return sdot<0x4E809400>(sum, inputs, weights);
  }
  // With one lane of the inputs in place of each.
  [[gnu::always_inline]] static words add_lane(words sum, words inputs, int lane, words weights) {
    constexpr unsigned by_lane = 0x4F80E000;
    constexpr unsigned odd = 1U << 21;
    constexpr unsigned upper = 1U << 11;
    return lane == 0   ? sdot<by_lane>(sum, inputs, weights)
           : lane == 1 ? sdot < by_lane | odd > (sum, inputs, weights)
           : lane == 2 ? sdot < by_lane | upper > (sum, inputs, weights)
                       : sdot < by_lane | upper | odd > (sum, inputs, weights);
  }

 private:
  template <unsigned Opcode>
  [[gnu::always_inline]] static words sdot(words sum, words inputs, words weights) {
    asm inline(OPKILN_NUMBER_REGISTERS
               ".inst %c3 | (.Lopkiln_%1 << 16) | (.Lopkiln_%2 << 5) | .Lopkiln_%0"
               : "+w"(sum)
               : "w"(inputs), "w"(weights), "n"(Opcode));
    return sum;
  }
};
#undef OPKILN_NUMBER_REGISTERS

struct target : neon::target {
  using isa = opkiln::isa::neon_dot;
  using quads = quad_products;

  static bool available() {
#if defined(__ARM_FEATURE_DOTPROD)
    return true;
#elif defined(__linux__)
    // HWCAP_ASIMDDP of the kernel's ABI, which Android's <sys/auxv.h> does not define.
    constexpr unsigned long dot_product = 1UL << 20;
    return (getauxval(AT_HWCAP) & dot_product) != 0;
#else
    return false;
#endif
  }
};

}  // namespace opkiln::detail::inline OPKILN_FLAGS::neon_dot
