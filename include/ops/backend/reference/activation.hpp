// The activations, on one value.
#pragma once

#include <ops/activation.hpp>
#include <ops/backend/reference/element.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::oracle {

// Comparisons are written so that NaN passes through.
inline float clamped(float v, float low, float high) { return v < low ? low : v > high ? high : v; }

// `real` is v in real units. It differs from v only where v counts output codes.
inline float hard_swish(float v, float real) {
  return rounded_product(rounded_product(v, clamped(real + 3, 0, 6)), 1.0F / 6);
}

inline float activate(const activation& f, float v) {
  switch (f.function) {
    case activation::kind::clamp:
      return clamped(v, f.low, f.high);
    case activation::kind::hard_swish:
      return hard_swish(v, v);
    case activation::kind::hard_sigmoid:
      return hard_swish(1, v);
    case activation::kind::sigmoid:
      return 1 / (1 + __builtin_expf(-v));
    case activation::kind::silu:
      return v / (1 + __builtin_expf(-v));
    case activation::kind::identity:
      break;
  }
  return v;
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::oracle
