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

// Bits of one word.
struct x86_feature {
  static constexpr unsigned is_read = 1;
  static constexpr unsigned avx2 = 2;
  static constexpr unsigned avx512 = 4;
  static constexpr unsigned avx512_vnni = 8;
  static constexpr unsigned avx_vnni = 16;
  static constexpr unsigned is_intel = 32;
};

[[gnu::cold]] inline unsigned read_x86_features() {
  const auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  [[maybe_unused]] unsigned edx = 0;  // Only written, which nvcc warns of.
  __cpuid(0, eax, ebx, ecx, edx);
  unsigned found = x86_feature::is_read | (ebx == signature_INTEL_ebx ? x86_feature::is_intel : 0);
  if (eax < 7) return found;  // The highest leaf.
  __cpuid(1, eax, ebx, ecx, edx);
  if (!has(ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C)) return found;
  // XCR0 says which registers the operating system saves when it switches threads.
  constexpr unsigned ymm_state = 0x06;
  constexpr unsigned zmm_and_mask_state = 0xE0;
  unsigned saved = 0;
  asm volatile("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));

  __cpuid_count(7, 0, eax, ebx, ecx, edx);
  if (!has(saved, ymm_state) || !has(ebx, bit_AVX2)) return found;
  if (has(saved, zmm_and_mask_state) &&
      has(ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL))
    found |= x86_feature::avx512 | (has(ecx, bit_AVX512VNNI) ? x86_feature::avx512_vnni : 0);
  __cpuid_count(7, 1, eax, ebx, ecx, edx);  // All zeros, where there is no such subleaf.
  return found | x86_feature::avx2 | (has(eax, bit_AVXVNNI) ? x86_feature::avx_vnni : 0);
}

// CPUID takes microseconds in a virtual machine, so it is kept. Threads that race store the same
// value; a guarded static would link the whole exception runtime.
inline bool host_has(unsigned feature) {
  static constinit unsigned kept = 0;
  unsigned features = __atomic_load_n(&kept, __ATOMIC_RELAXED);  // <atomic> is slow to compile.
  if (features == 0) {
    features = read_x86_features();
    __atomic_store_n(&kept, features, __ATOMIC_RELAXED);
  }
  return (features & feature) != 0;
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
