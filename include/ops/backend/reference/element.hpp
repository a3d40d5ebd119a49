// Visiting elements, and scalar arithmetic as the definitions state it: one rounding per operation.
#pragma once

#include <cstdint>

#include <ops/backend.hpp>
#include <ops/detail/core/target.hpp>
#include <ops/detail/core/tensor.hpp>
#include <ops/detail/core/unoptimised_floats.hpp>
#include <ops/dtype.hpp>
#include <ops/quantization.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::oracle {

struct target {
  struct isa {
    static constexpr const char* name = "none";
  };
  static constexpr index_t strip_elements = checked::limit;
  static constexpr bool available() { return true; }
};

// Built-ins stand for the float functions of <cmath>, for the reason that detail/base/bits.hpp
// gives.

// The trip through memory keeps the compiler from fusing this product with the next addition.
inline float rounded_product(float a, float b) {
  const volatile float product = a * b;
  return product;
}

inline float dequantize(std::int32_t code, const quantizer& codes) {
  return rounded_product(static_cast<float>(code - codes.zero_point), codes.scale);
}

inline float round_half_away(float value) { return __builtin_roundf(value); }

// Independent of the floating-point environment, unlike std::nearbyint.
inline float round_half_even(float value) {
  const float away = __builtin_roundf(value);
  return __builtin_fabsf(away - value) == 0.5F ? 2 * __builtin_roundf(value / 2) : away;
}

// Adds the zero point to a whole number and clamps to the type's codes. NaN gives the lowest.
inline std::int32_t saturate(float whole, std::int32_t zero_point, dtype type) {
  // The largest float below 2^31 bounds 32-bit codes.
  const double highest = type.bits() == 32 ? 2147483520.0 : type.highest();
  const double code = static_cast<double>(whole) + zero_point;
  if (!(code > type.lowest())) return type.lowest();
  return static_cast<std::int32_t>(code < highest ? code : highest);
}

// Q of the definitions: divide, round half away from zero, add the zero point, clamp.
inline std::int32_t quantize(float value, const quantizer& codes, dtype type) {
  return saturate(round_half_away(value / codes.scale), codes.zero_point, type);
}

template <class Visit>
void for_each_element(const shape& size, const Visit& visit) {
  for (index_t n = 0; n < size.n; ++n) {
    for (index_t c = 0; c < size.c; ++c) {
      for (index_t y = 0; y < size.h; ++y) {
        for (index_t x = 0; x < size.w; ++x) visit(shape{n, c, y, x});
      }
    }
  }
}

template <class Element>
Element& element_of(const tensor& whole, const shape& at) {
  return *whole.at<Element>(at.n, at.c, at.h, at.w);
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::oracle

namespace opkiln::detail::inline OPKILN_FLAGS {

template <>
struct targets_of<reference> {
  using type = mp_list<oracle::target>;
};

}  // namespace opkiln::detail::inline OPKILN_FLAGS
