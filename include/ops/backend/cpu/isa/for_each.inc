// Compiles the file that OPKILN_KERNEL_FILE names once per instruction set, in that set's
// namespace and target region. Such a file has no includes of its own but other `.inc` files.
// Parsing it is half of a small kernel's compile time, so a file can do without the sets that it
// does not name.

#ifdef __NVCC__  // It does not know `#pragma GCC unroll`, but passes it on to the host compiler.
#pragma nv_diagnostic push
#pragma nv_diag_suppress unrecognized_gcc_pragma
#endif

#if defined(__x86_64__) && !defined(OPKILN_WITHOUT_AVX512)
namespace opkiln::detail::inline OPKILN_FLAGS::avx512 {
OPKILN_BEGIN_AVX512
#include OPKILN_KERNEL_FILE
OPKILN_END_TARGET
}  // namespace opkiln::detail::inline OPKILN_FLAGS::avx512
#endif

#if defined(__x86_64__) && !defined(OPKILN_WITHOUT_AVX2)
namespace opkiln::detail::inline OPKILN_FLAGS::avx2 {
OPKILN_BEGIN_AVX2
#include OPKILN_KERNEL_FILE
OPKILN_END_TARGET
}  // namespace opkiln::detail::inline OPKILN_FLAGS::avx2
#endif

#ifdef __aarch64__
namespace opkiln::detail::inline OPKILN_FLAGS::neon {
#include OPKILN_KERNEL_FILE
}  // namespace opkiln::detail::inline OPKILN_FLAGS::neon
#endif

#ifndef OPKILN_WITHOUT_PORTABLE
namespace opkiln::detail::inline OPKILN_FLAGS::portable {
#include OPKILN_KERNEL_FILE
}  // namespace opkiln::detail::inline OPKILN_FLAGS::portable
#endif

#ifdef __NVCC__
#pragma nv_diagnostic pop
#endif
#undef OPKILN_KERNEL_FILE
