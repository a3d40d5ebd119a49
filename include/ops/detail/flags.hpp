// A name for the flags that the including file is compiled with.
//
// The linker keeps one copy of each inline function. If it kept the one from a file built with
// -march=native, or with -ffast-math, every other file would run that too. So functions that stay
// out of line lie in a namespace of this name, or carry it as a tag. Types that pass between files
// do not, and so such files still link.
#pragma once

#if defined(__AVX512FP16__)
#define OPKILN_FLAGS_ISA avx512fp16
#elif defined(__AVX512VBMI2__)
#define OPKILN_FLAGS_ISA avx512vbmi2
#elif defined(__AVX512VNNI__)
#define OPKILN_FLAGS_ISA avx512vnni
#elif defined(__AVX512F__)
#define OPKILN_FLAGS_ISA avx512
#elif defined(__AVXVNNI__)
#define OPKILN_FLAGS_ISA avxvnni
#elif defined(__AVX2__)
#define OPKILN_FLAGS_ISA avx2
#elif defined(__AVX__)
#define OPKILN_FLAGS_ISA avx
#elif defined(__SSE4_2__)
#define OPKILN_FLAGS_ISA sse4
#elif defined(__SSE3__)
#define OPKILN_FLAGS_ISA sse3
#elif defined(__ARM_FEATURE_SVE2)
#define OPKILN_FLAGS_ISA sve2
#elif defined(__ARM_FEATURE_SVE)
#define OPKILN_FLAGS_ISA sve
#elif defined(__ARM_FEATURE_DOTPROD)
#define OPKILN_FLAGS_ISA dotprod
#elif defined(__ARM_FEATURE_ATOMICS)
#define OPKILN_FLAGS_ISA armv8_1
#else
#define OPKILN_FLAGS_ISA base
#endif

#define OPKILN_JOIN(a, b) a##b
#define OPKILN_JOIN_VALUES(a, b) OPKILN_JOIN(a, b)
#define OPKILN_QUOTE(name) #name
#define OPKILN_QUOTE_VALUE(name) OPKILN_QUOTE(name)

#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ || defined(__ASSOCIATIVE_MATH__) || \
    defined(__RECIPROCAL_MATH__)
#define OPKILN_FLAGS OPKILN_JOIN_VALUES(loose_, OPKILN_FLAGS_ISA)
#define OPKILN_LOOSE_FLOATS true
#elif defined(__OPTIMIZE_SIZE__)
#define OPKILN_FLAGS OPKILN_JOIN_VALUES(small_, OPKILN_FLAGS_ISA)
#define OPKILN_LOOSE_FLOATS false
#else
#define OPKILN_FLAGS OPKILN_JOIN_VALUES(for_, OPKILN_FLAGS_ISA)
#define OPKILN_LOOSE_FLOATS false
#endif

#ifdef __NVCC__  // It warns about a tag on a member template.
#define OPKILN_BY_FLAGS
#else
#define OPKILN_BY_FLAGS [[gnu::abi_tag(OPKILN_QUOTE_VALUE(OPKILN_FLAGS))]]
#endif
