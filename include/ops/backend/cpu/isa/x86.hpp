// Which instruction sets this x86-64 processor and its operating system support.
#pragma once

#include <cpuid.h>

// AVX-512's intrinsics take half of the time in which a small kernel compiles, so a file without
// that set leaves them out. The headers of g++ 12 check only this guard.
#if defined(OPKILN_WITHOUT_AVX512) && __GNUC__ == 12 && !defined(__clang__) && \
    !defined(__NVCC__) && !defined(_IMMINTRIN_H_INCLUDED)
#define _IMMINTRIN_H_INCLUDED
// clang-format off
#include <smmintrin.h>
#include <avxintrin.h>
#include <avx2intrin.h>
#include <f16cintrin.h>
#include <fmaintrin.h>
// clang-format on
#undef _IMMINTRIN_H_INCLUDED
#else
#include <immintrin.h>
#endif

#include <ops/detail/base/flags.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

struct alignas(8) x86_features {
  bool are_read = false;
  bool avx2 = false;
  bool avx512 = false;
  bool avx512_vnni = false;
  bool avx_vnni = false;
  bool is_intel = false;
};

[[gnu::cold]] inline x86_features read_x86_features() {
  const auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  __cpuid(0, eax, ebx, ecx, edx);
  const bool is_intel = ebx == signature_INTEL_ebx;
  if (eax < 7) return {true};  // The highest leaf.
  __cpuid(1, eax, ebx, ecx, edx);
  if (!has(ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C)) return {true};
  __cpuid_count(7, 0, eax, ebx, ecx, edx);
  // XCR0 says which registers the operating system saves when it switches threads.
  constexpr unsigned ymm_state = 0x06;
  constexpr unsigned zmm_and_mask_state = 0xE0;
  unsigned saved = 0;
  asm volatile("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));

  const bool avx2 = has(saved, ymm_state) && has(ebx, bit_AVX2);
  const bool avx512 = avx2 && has(saved, zmm_and_mask_state) &&
                      has(ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL);
  const bool avx512_vnni = avx512 && has(ecx, bit_AVX512VNNI);
  __cpuid_count(7, 1, eax, ebx, ecx, edx);  // All zeros, where there is no such subleaf.
  const bool avx_vnni = avx2 && has(eax, bit_AVXVNNI);
  return {true, avx2, avx512, avx512_vnni, avx_vnni, is_intel};
}

// CPUID takes microseconds in a virtual machine, so it is kept. Threads that race store the same
// value; a guarded static would link the whole exception runtime.
inline x86_features host_x86_features() {
  static constinit x86_features kept{};
  x86_features features;
  __atomic_load(&kept, &features, __ATOMIC_RELAXED);  // <atomic> is slow to compile.
  if (!features.are_read) {
    features = read_x86_features();
    __atomic_store(&kept, &features, __ATOMIC_RELAXED);
  }
  return features;
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
