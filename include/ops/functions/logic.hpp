// Comparisons, truth values and bits.
#pragma once

#include <type_traits>

#include <ops/expression.hpp>

namespace opkiln::fn {

template <class X = arg<0>, class Y = arg<1>>
struct equal : detail::applied<equal<X, Y>, X, Y> {
  template <class V>
  OPKILN_FUNCTION static auto of(const V& x, const V& y) {
    return x == y;
  }
};

template <class X = arg<0>, class Y = arg<1>>
struct less : detail::applied<less<X, Y>, X, Y> {
  template <class V>
  OPKILN_FUNCTION static auto of(const V& x, const V& y) {
    return x < y;
  }
};

template <class X = arg<0>, class Y = arg<1>>
struct less_equal : detail::applied<less_equal<X, Y>, X, Y> {
  template <class V>
  OPKILN_FUNCTION static auto of(const V& x, const V& y) {
    return x <= y;
  }
};

template <class X = arg<0>>
struct is_nan : detail::applied<is_nan<X>, X> {
  OPKILN_FUNCTION static auto of(const auto& x) {
    return x != x;  // NOLINT(misc-redundant-expression)
  }
};

template <class Mask = arg<0>, class X = arg<1>, class Y = arg<2>>
struct where : detail::applied<where<Mask, X, Y>, Mask, X, Y> {
  OPKILN_FUNCTION static auto of(const auto& mask, const auto& x, const auto& y) {
    return select(mask, x, y);
  }
};

/// These four take integers or truth values.
template <class X = arg<0>, class Y = arg<1>>
struct bit_and : detail::applied<bit_and<X, Y>, X, Y> {
  template <class V>
  OPKILN_FUNCTION static auto of(const V& x, const V& y) {
    return V(x & y);
  }
};

template <class X = arg<0>, class Y = arg<1>>
struct bit_or : detail::applied<bit_or<X, Y>, X, Y> {
  template <class V>
  OPKILN_FUNCTION static auto of(const V& x, const V& y) {
    return V(x | y);
  }
};

template <class X = arg<0>, class Y = arg<1>>
struct bit_xor : detail::applied<bit_xor<X, Y>, X, Y> {
  template <class V>
  OPKILN_FUNCTION static auto of(const V& x, const V& y) {
    return V(x ^ y);
  }
};

template <class X = arg<0>>
struct bit_not : detail::applied<bit_not<X>, X> {
  template <class V>
  OPKILN_FUNCTION static auto of(const V& x) {
    if constexpr (std::is_same_v<lanewise::element_of<V>, bool>) {
      return !x;
    } else {
      return ~x;
    }
  }
};

/// By a count that is negative or too large, these two shift all bits out.
template <class X = arg<0>, class Y = arg<1>>
struct shift_left : detail::applied<shift_left<X, Y>, X, Y> {
  template <class V>
  OPKILN_FUNCTION static auto of(const V& x, const V& y) {
    using bits = lanewise::element_of<V>;
    constexpr bits width = 8 * sizeof(bits);
    const V moved = lanewise::wrapped(lanewise::wrapping(x) << lanewise::wrapping(y & (width - 1)));
    return select(y >= 0 && y < width, moved, V(0));
  }
};

template <class X = arg<0>, class Y = arg<1>>
struct shift_right : detail::applied<shift_right<X, Y>, X, Y> {
  template <class V>
  OPKILN_FUNCTION static auto of(const V& x, const V& y) {
    using bits = lanewise::element_of<V>;
    constexpr bits width = 8 * sizeof(bits);
    return x >> select(y >= 0 && y < width, y, V(width - 1));
  }
};

}  // namespace opkiln::fn
