// What the including file is compiled with: a check of the language, and a name for the flags.
//
// The linker keeps one copy of each inline function. If it kept the one from a file built with
// -march=native, or with -ffast-math, every other file would run that too. So each function lies in
// a namespace of this name or carries it as an ABI tag, unless it only gives a field. Types that
// pass between files do not, and so such files still link.
#pragma once

// A missing file ends the compilation. After #error, a thousand more errors would follow.
#if __cplusplus < 202002L
#include <opkiln needs C++20: compile with -std=c++20>
#endif

// `word` if `macro` is defined as 1 or, as for Helium with floats, as 3; and else nothing.
#define OPKILN_IF(macro, word) OPKILN_IF_VALUE(macro, word)
#define OPKILN_IF_VALUE(value, word) OPKILN_SECOND(OPKILN_IF_##value(word), , )
#define OPKILN_IF_1(word) , word
#define OPKILN_IF_3(word) , word
#define OPKILN_SECOND(...) OPKILN_SECOND_OF(__VA_ARGS__)
#define OPKILN_SECOND_OF(first, second, ...) second

#define OPKILN_JOIN(...) OPKILN_JOIN_8(__VA_ARGS__)
#define OPKILN_JOIN_8(a, b, c, d, e, f, g, h) a##b##c##d##e##f##g##h
#define OPKILN_QUOTE(name) OPKILN_QUOTE_WORD(name)
#define OPKILN_QUOTE_WORD(word) #word

// A word for each extension that a compiler may use unasked.
// clang-format off
#if defined(__x86_64__) || defined(__i386__)
#define OPKILN_EXTENSIONS OPKILN_JOIN( \
    OPKILN_JOIN(OPKILN_IF(__SSE3__, _sse3), OPKILN_IF(__SSSE3__, _ssse3), \
                OPKILN_IF(__SSE4_1__, _sse41), OPKILN_IF(__SSE4_2__, _sse42), \
                OPKILN_IF(__SSE4A__, _sse4a), OPKILN_IF(__POPCNT__, _popcnt), \
                OPKILN_IF(__LZCNT__, _lzcnt), OPKILN_IF(__MOVBE__, _movbe)), \
    OPKILN_JOIN(OPKILN_IF(__BMI__, _bmi), OPKILN_IF(__BMI2__, _bmi2), OPKILN_IF(__TBM__, _tbm), \
                OPKILN_IF(__AVX__, _avx), OPKILN_IF(__AVX2__, _avx2), OPKILN_IF(__FMA__, _fma), \
                OPKILN_IF(__FMA4__, _fma4), OPKILN_IF(__XOP__, _xop)), \
    OPKILN_JOIN(OPKILN_IF(__F16C__, _f16c), OPKILN_IF(__GFNI__, _gfni), \
                OPKILN_IF(__AVXVNNI__, _avxvnni), OPKILN_IF(__AVXVNNIINT8__, _avxint8), \
                OPKILN_IF(__AVXVNNIINT16__, _avxint16), OPKILN_IF(__AVXIFMA__, _avxifma), \
                OPKILN_IF(__AVXNECONVERT__, _avxconvert), OPKILN_IF(__APX_F__, _apx)), \
    OPKILN_JOIN(OPKILN_IF(__AVX512F__, _avx512), OPKILN_IF(__AVX512VL__, _vl), \
                OPKILN_IF(__AVX512BW__, _bw), OPKILN_IF(__AVX512DQ__, _dq), \
                OPKILN_IF(__AVX512CD__, _cd), OPKILN_IF(__AVX512IFMA__, _ifma), \
                OPKILN_IF(__AVX512VBMI__, _vbmi), OPKILN_IF(__AVX512VBMI2__, _vbmi2)), \
    OPKILN_JOIN(OPKILN_IF(__AVX512VNNI__, _vnni), OPKILN_IF(__AVX512BITALG__, _bitalg), \
                OPKILN_IF(__AVX512VPOPCNTDQ__, _vpopcnt), OPKILN_IF(__AVX512BF16__, _bf16), \
                OPKILN_IF(__AVX512FP16__, _fp16), OPKILN_IF(__AVX10_2__, _avx102), , ), , , )
#else
#define OPKILN_EXTENSIONS OPKILN_JOIN( \
    OPKILN_JOIN(OPKILN_IF(__ARM_NEON, _simd), OPKILN_IF(__ARM_FEATURE_ATOMICS, _lse), \
                OPKILN_IF(__ARM_FEATURE_QRDMX, _rdm), OPKILN_IF(__ARM_FEATURE_DOTPROD, _dot), \
                OPKILN_IF(__ARM_FEATURE_FP16_SCALAR_ARITHMETIC, _fp16), \
                OPKILN_IF(__ARM_FEATURE_COMPLEX, _complex), OPKILN_IF(__ARM_FEATURE_SHA3, _sha3), \
                OPKILN_IF(__ARM_FEATURE_MATMUL_INT8, _i8mm)), \
    OPKILN_JOIN(OPKILN_IF(__ARM_FEATURE_BF16, _bf16), OPKILN_IF(__ARM_FEATURE_SVE, _sve), \
                OPKILN_IF(__ARM_FEATURE_SVE2, _sve2), OPKILN_IF(__ARM_FEATURE_MOPS, _mops), \
                OPKILN_IF(__ARM_FEATURE_CSSC, _cssc), OPKILN_IF(__ARM_FEATURE_FMA, _fma), \
                OPKILN_IF(__ARM_FEATURE_IDIV, _idiv), OPKILN_IF(__riscv_vector, _rvv)), \
    OPKILN_IF(__ARM_FEATURE_SIMD32, _dsp), OPKILN_IF(__ARM_FEATURE_MVE, _mve), , , , )
#endif
// clang-format on

#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ || defined(__ASSOCIATIVE_MATH__) || \
    defined(__RECIPROCAL_MATH__)
#define OPKILN_LOOSE_FLOATS 1
#else
#define OPKILN_LOOSE_FLOATS 0
#endif

#define OPKILN_FLAGS                                                                              \
  OPKILN_JOIN(with, OPKILN_IF(OPKILN_LOOSE_FLOATS, _loose), OPKILN_IF(__OPTIMIZE_SIZE__, _small), \
              _base, OPKILN_EXTENSIONS, , , )

#ifdef __NVCC__  // It warns about a tag on a member template.
#define OPKILN_BY_FLAGS
#else
#define OPKILN_BY_FLAGS [[gnu::abi_tag(OPKILN_QUOTE(OPKILN_FLAGS))]]
#endif
