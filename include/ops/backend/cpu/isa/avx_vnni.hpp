// AVX2 with AVX-VNNI. It adds two kinds of integer product and shares every kernel's source, and
// all code that has no such product, with plain AVX2.
#pragma once

#include <ops/backend/cpu/isa/avx2.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::avx_vnni {

using avx2::words;

// In assembly, so that they inline into kernels of the plain AVX2 region. Without `{vex}` the same
// names mean AVX-512's instructions.
OPKILN_BEGIN_AVX2

struct pair_products {
  using vector = words;
  static constexpr int depth = 2;
  static constexpr int temporaries = 0;
  static words add(words sum, words inputs, words weights) {
    asm volatile("%{vex%} vpdpwssd {%2, %1, %0|%0, %1, %2}"
                 : "+x"(sum)
                 : "x"(inputs), "x"(weights));
    return sum;
  }
};

// Four uint8 inputs by four int8 weights.
struct quad_products {
  using vector = words;
  static constexpr int depth = 4;
  static constexpr int temporaries = 0;
  static words add(words sum, words inputs, words weights) {
    asm volatile("%{vex%} vpdpbusd {%2, %1, %0|%0, %1, %2}"
                 : "+x"(sum)
                 : "x"(inputs), "x"(weights));
    return sum;
  }
};

OPKILN_END_TARGET

struct target : avx2::target {
  using isa = opkiln::isa::avx_vnni;
  using pairs = pair_products;
  using quads = quad_products;
  static bool available() { return host_has(x86_feature::avx_vnni); }
};

}  // namespace opkiln::detail::inline OPKILN_FLAGS::avx_vnni
