// Which instruction sets this x86-64 processor and its operating system support.
#pragma once

#include <cpuid.h>

// GCC 12 warns about the self-initialised "undefined" vectors in its own intrinsics.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop

namespace opkiln::detail {

struct x86_features {
  bool avx2 = false;
  bool avx512 = false;
  bool avx512_vnni = false;
};

inline x86_features read_x86_features() {
  const auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  if (__get_cpuid(1, &eax, &ebx, &ecx, &edx) == 0 ||
      !has(ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C) ||
      __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) == 0) {
    return {};
  }
  // XCR0 says which registers the operating system saves when it switches threads.
  constexpr unsigned ymm_state = 0x06;
  constexpr unsigned zmm_and_mask_state = 0xE0;
  unsigned saved = 0;
  asm volatile("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));

  const bool avx2 = has(saved, ymm_state) && has(ebx, bit_AVX2);
  const bool avx512 = avx2 && has(saved, zmm_and_mask_state) &&
                      has(ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL);
  return {avx2, avx512, avx512 && has(ecx, bit_AVX512VNNI)};
}

// Read once: CPUID takes microseconds in a virtual machine.
inline x86_features host_x86_features() {
  static const x86_features features = read_x86_features();
  return features;
}

}  // namespace opkiln::detail
