// Changes of dtype, and the arithmetic of quantized values.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include <ops/expression.hpp>

namespace opkiln::detail {

// As constants, which GPU code may read, though it may not call the functions.
template <class Integer>
inline constexpr Integer lowest_value = std::numeric_limits<Integer>::min();
template <class Integer>
inline constexpr Integer highest_value = std::numeric_limits<Integer>::max();

}  // namespace opkiln::detail

namespace opkiln::fn {

/// To a dtype, as ONNX's Cast. A float becomes an integer towards zero; it saturates at 32 or 64
/// bits, and NaN gives 0. Integers keep their low bits.
template <class Dtype, class X = arg<0>>
struct cast : detail::applied<cast<Dtype, X>, X> {
  template <class V>
  OPKILN_FUNCTION static auto of(const V& x) {
    using element = detail::lane_element<Dtype>;
    if constexpr (std::is_same_v<element, bool>) {
      return x != lanewise::element_of<V>{};
    } else if constexpr (std::is_same_v<lanewise::element_of<V>, bool>) {
      return select(x, element{1}, element{0});
    } else if constexpr (std::is_same_v<Dtype, f16>) {
      return to_half(lanewise::converted<float>(x));
    } else if constexpr (std::is_same_v<element, float>) {
      static_assert(std::is_same_v<Dtype, f32>, "opkiln: only a kernel's output rounds to bf16");
      return lanewise::converted<float>(x);
    } else if constexpr (real_value<V>) {
      constexpr element highest = detail::highest_value<element>;
      constexpr auto limit = static_cast<float>(highest);
      const V inside = select(x < limit, lanewise::larger(-limit, x), 0.0F);
      return low_bits(select(x >= limit, highest, lanewise::converted<element>(inside)));
    } else {
      return low_bits(x);
    }
  }

 private:
  template <class V>
  OPKILN_FUNCTION static auto low_bits(const V& x) {
    using element = detail::lane_element<Dtype>;
    using stored = storage_t<Dtype>;
    if constexpr (sizeof(stored) >= 4) {
      return lanewise::converted<element>(x);
    } else {
      constexpr int mask = (1 << (8 * sizeof(stored))) - 1;
      constexpr int sign = std::is_signed_v<stored> ? (mask / 2) + 1 : 0;
      return ((lanewise::converted<element>(x) & mask) ^ sign) - sign;
    }
  }

  // Adding 2^13 times the value's own power of two rounds off the 13 bits that a half lacks.
  template <class V>
  OPKILN_FUNCTION static V to_half(const V& x) {
    const V size = opkiln::abs(x);
    const V power = lanewise::recast<float>(lanewise::recast<std::uint32_t>(x) & 0x7F800000U);
    const V shift = opkiln::clamp(power, 0x1p-14F, 0x1p15F) * 0x1p13F;
    const V kept = (size + shift) - shift;
    return lanewise::signed_as(select(kept > 65504.0F, lanewise::infinite(), kept), x);
  }
};

/// The code of `Dtype` that lies `X` steps above the `Zero` point. Ties go to even, it saturates,
/// and NaN gives the lowest. The dtype has at most 16 bits.
template <class Dtype, class X = arg<0>, class Zero = arg<1>>
struct code : detail::applied<code<Dtype, X, Zero>, X, Zero> {
  OPKILN_FUNCTION static auto of(const auto& x, const auto& zero) {
    static_assert(sizeof(storage_t<Dtype>) <= 2, "opkiln: a code has at most 16 bits");
    constexpr int lowest = +detail::lowest_value<storage_t<Dtype>>;
    constexpr int highest = detail::highest_value<storage_t<Dtype>>;
    const auto above = lanewise::larger(x, lanewise::converted<float>(lowest - zero));
    const auto inside = lanewise::smaller(above, lanewise::converted<float>(highest - zero));
    return lanewise::nearest_integer(inside) + zero;
  }
};

/// (X * Y + 2^30) >> 31 of 32-bit integers, for a `Y` that is not negative: a product in fixed
/// point.
template <class X = arg<0>, class Y = arg<1>>
struct doubled_high_mul : detail::applied<doubled_high_mul<X, Y>, X, Y> {
  template <class V>
  OPKILN_FUNCTION static auto of(const V& x, const V& y) {
    return lanewise::doubled_high_product(x, y);
  }
};

/// X / 2^Y of 32-bit integers, for a `Y` from 0 to 31. Ties go away from zero.
template <class X = arg<0>, class Y = arg<1>>
struct rounding_shift : detail::applied<rounding_shift<X, Y>, X, Y> {
  template <class V>
  OPKILN_FUNCTION static auto of(const V& x, const V& y) {
    const V dropped = 0x7FFFFFFF >> (31 - (y & 31));
    const auto is_up = (x & dropped) > (dropped >> 1) + select(x < 0, 1, 0);
    return (x >> (y & 31)) + select(is_up, 1, 0);
  }
};

}  // namespace opkiln::fn

namespace opkiln::detail::inline OPKILN_FLAGS {

// A function's result as the lanes of an output. Storing them rounds to a half.
template <class Dtype, class V>
OPKILN_HOST_DEVICE auto as_result(const V& value) {
  using element = lane_element<Dtype>;
  if constexpr (std::is_same_v<lanewise::element_of<V>, element>) {
    return value;
  } else {
    return fn::cast<std::conditional_t<std::is_same_v<element, float>, f32, Dtype>>::of(value);
  }
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
