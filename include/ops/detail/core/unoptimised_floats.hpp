// What `strict_floats` cannot see when clang does not optimise. Only a pragma can, and that cannot
// wait for a kernel to be instantiated, so the host backends include this. Clang quotes the line.
#pragma once

#include <ops/detail/base/flags.hpp>

#if defined(__clang__) && !defined(__OPTIMIZE__) && !OPKILN_LOOSE_FLOATS
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wignored-pragmas"
#pragma clang diagnostic ignored "-Wunknown-warning-option"
#pragma clang diagnostic error "-Wnan-infinity-disabled"

namespace opkiln::detail {

inline int probe_unoptimised_floats(float x) {
#pragma STDC FENV_ACCESS ON  // opkiln: kernels cannot be compiled with parts of -ffast-math
  return __builtin_isnan(x) + __builtin_isinf(x);  // opkiln: nor without NaN, as with -ffast-math
}

}  // namespace opkiln::detail

#pragma clang diagnostic pop
#endif
