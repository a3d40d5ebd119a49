// Compiles the file that OPKILN_KERNEL_FILE names once per instruction set, in that set's
// namespace and target region. Such a file has no includes of its own but other `.inc` files.

#ifdef __NVCC__  // It does not know `#pragma GCC unroll`, but passes it on to the host compiler.
#pragma nv_diagnostic push
#pragma nv_diag_suppress unrecognized_gcc_pragma
#endif

#ifdef __x86_64__
namespace opkiln::detail::inline OPKILN_FLAGS::avx512 {
OPKILN_BEGIN_AVX512
#include OPKILN_KERNEL_FILE
OPKILN_END_TARGET
}  // namespace opkiln::detail::inline OPKILN_FLAGS::avx512

namespace opkiln::detail::inline OPKILN_FLAGS::avx2 {
OPKILN_BEGIN_AVX2
#include OPKILN_KERNEL_FILE
OPKILN_END_TARGET
}  // namespace opkiln::detail::inline OPKILN_FLAGS::avx2
#elif defined(__aarch64__)
namespace opkiln::detail::inline OPKILN_FLAGS::neon {
#include OPKILN_KERNEL_FILE
}  // namespace opkiln::detail::inline OPKILN_FLAGS::neon
#endif

namespace opkiln::detail::inline OPKILN_FLAGS::portable {
#include OPKILN_KERNEL_FILE
}  // namespace opkiln::detail::inline OPKILN_FLAGS::portable

#ifdef __NVCC__
#pragma nv_diagnostic pop
#endif
#undef OPKILN_KERNEL_FILE
