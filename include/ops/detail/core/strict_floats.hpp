// Refusing the compiler flags under which a kernel would give other results.
#pragma once

#include <cstdint>

#include <ops/detail/base/bits.hpp>
#include <ops/detail/base/flags.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

// The x87 rounds at another place, and changes the bits of a signalling NaN that it only moves.
#if defined(__i386__) && !defined(__SSE2_MATH__) || __FLT_EVAL_METHOD__ == 2 || \
    defined(__x86_64__) && __FLT_EVAL_METHOD__ == -1 && !defined(__clang__)
inline constexpr bool has_x87_floats = true;
#else
inline constexpr bool has_x87_floats = false;
#endif

[[gnu::error(
    "opkiln: kernels need exact rounding and NaN, which -ffast-math and its parts give up; use "
    "them in a file compiled without those")]] void
refuse_loose_floats();

// Instantiating this checks the flags. It is a template so that a file without kernels may have
// any, and has the same argument for all kernels so that there is one error.
template <bool HasKernels>
struct strict_floats {
  static_assert(!HasKernels || !OPKILN_LOOSE_FLOATS,
                "opkiln: kernels need exact rounding and NaN, which -ffast-math gives up; use "
                "them in a file compiled without it");
  static_assert(!HasKernels || !has_x87_floats || OPKILN_LOOSE_FLOATS,
                "opkiln: kernels need exact rounding, which x87 floats lack; compile with -msse2 "
                "-mfpmath=sse");

#if defined(__clang__) && defined(__OPTIMIZE__) && !OPKILN_LOOSE_FLOATS
  // Clang has no macro for most parts of -ffast-math, so its optimiser is asked. Each of these is a
  // constant only if it may reassociate, take reciprocals, or assume that all values are finite.
  [[gnu::used]] static void probe(float x) {
    using bits = std::uint32_t;
    const bits by_rounding = bits_as<bits>((x + 0x1p23F) - 0x1p23F) ^ bits_as<bits>(x);
    const bits by_dividing = bits_as<bits>(x / 3) ^ bits_as<bits>(x * (1.0F / 3));
    if (__builtin_constant_p(by_rounding) || __builtin_constant_p(by_dividing) ||
        __builtin_constant_p(__builtin_isnan(x)) || __builtin_constant_p(__builtin_isinf(x))) {
      refuse_loose_floats();
    }
  }
#endif
};

template <class Config>
constexpr void require_strict_floats() {
  static_cast<void>(sizeof(strict_floats < sizeof(Config) != 0 >));
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
