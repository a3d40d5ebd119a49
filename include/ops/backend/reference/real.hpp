// Reading and writing the elements of any float or quantized tensor as real numbers.
#pragma once

#include <type_traits>

#include <ops/backend/reference/element.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::oracle {

template <class Element>
float real_at(const tensor& whole, const shape& at, const quantizer& codes) {
  if constexpr (std::is_integral_v<Element>) {
    return dequantize(element_of<Element>(whole, at), codes);
  } else {
    return static_cast<float>(element_of<Element>(whole, at));
  }
}

// Stores `value(at)` in each element, and real zero in the padding lanes. For codes, the value
// counts steps of the scale.
template <class Dst, class Value>
void write_each(const tensor& dst, const quantizer& codes, const Value& value) {
  using element = storage_t<Dst>;
  shape padded = dst.size;
  padded.c = dst.padded_channels();
  for_each_element(padded, [&](const shape& at) {
    const float v = at.c < dst.size.c ? value(at) : 0;
    if constexpr (std::is_integral_v<element>) {
      element_of<element>(dst, at) =
          static_cast<element>(saturate(round_half_even(v), codes.zero_point, Dst{}));
    } else {
      element_of<element>(dst, at) = static_cast<element>(v);
    }
  });
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::oracle
