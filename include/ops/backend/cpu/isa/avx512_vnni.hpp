// AVX-512 with VNNI. It adds two kinds of integer product and shares every kernel's source, and
// all code that has no such product, with plain AVX-512.
#pragma once

#include <ops/backend/cpu/isa/avx512.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::avx512_vnni {

struct pair_products;
struct quad_products;

#ifndef OPKILN_WITHOUT_AVX512
using avx512::words;

// In assembly, so that they inline into kernels of the plain AVX-512 region. GCC 12 also copies the
// sum to another register and back around each intrinsic.
OPKILN_BEGIN_AVX512

struct pair_products {
  using vector = words;
  static constexpr int depth = 2;
  static constexpr int temporaries = 0;
  static words add(words sum, words inputs, words weights) {
    asm volatile("vpdpwssd {%2, %1, %0|%0, %1, %2}" : "+v"(sum) : "v"(inputs), "v"(weights));
    return sum;
  }
};

// Four uint8 inputs by four int8 weights.
struct quad_products {
  using vector = words;
  static constexpr int depth = 4;
  static constexpr int temporaries = 0;
  static words add(words sum, words inputs, words weights) {
    asm volatile("vpdpbusd {%2, %1, %0|%0, %1, %2}" : "+v"(sum) : "v"(inputs), "v"(weights));
    return sum;
  }
};

OPKILN_END_TARGET
#endif

struct target : avx512::target {
  using isa = opkiln::isa::avx512_vnni;
  using pairs = pair_products;
  using quads = quad_products;
  static bool available() { return host_has(x86_feature::avx512_vnni); }
};

}  // namespace opkiln::detail::inline OPKILN_FLAGS::avx512_vnni
