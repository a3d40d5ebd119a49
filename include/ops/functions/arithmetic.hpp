// Arithmetic on floats and on integers, which wrap.
#pragma once

#include <ops/expression.hpp>

namespace opkiln::fn {

template <class X = arg<0>, class Y = arg<1>>
struct add : detail::applied<add<X, Y>, X, Y> {
  template <class V>
  OPKILN_FUNCTION static auto of(const V& x, const V& y) {
    return lanewise::wrapped(lanewise::wrapping(x) + lanewise::wrapping(y));
  }
};

template <class X = arg<0>, class Y = arg<1>>
struct sub : detail::applied<sub<X, Y>, X, Y> {
  template <class V>
  OPKILN_FUNCTION static auto of(const V& x, const V& y) {
    return lanewise::wrapped(lanewise::wrapping(x) - lanewise::wrapping(y));
  }
};

template <class X = arg<0>, class Y = arg<1>>
struct mul : detail::applied<mul<X, Y>, X, Y> {
  template <class V>
  OPKILN_FUNCTION static auto of(const V& x, const V& y) {
    return lanewise::wrapped(lanewise::wrapping(x) * lanewise::wrapping(y));
  }
};

template <class X = arg<0>>
struct neg : detail::applied<neg<X>, X> {
  template <class V>
  OPKILN_FUNCTION static auto of(const V& x) {
    if constexpr (real_value<V>) {
      return -x;
    } else {
      return sub<>::of(V(0), x);
    }
  }
};

/// Integers round towards zero, and give 0 for a divisor of 0.
template <class X = arg<0>, class Y = arg<1>>
struct div : detail::applied<div<X, Y>, X, Y> {
  template <class V>
  OPKILN_FUNCTION static auto of(const V& x, const V& y) {
    if constexpr (real_value<V>) {
      return x / y;
    } else {
      const auto is_special = y == 0 || y == -1;
      return select(is_special, mul<>::of(x, y), x / select(is_special, V(1), y));
    }
  }
};

/// The remainder with the sign of `X`. For integers and a divisor of 0 it is 0.
template <class X = arg<0>, class Y = arg<1>>
struct fmod : detail::applied<fmod<X, Y>, X, Y> {
  template <class V>
  OPKILN_FUNCTION static auto of(const V& x, const V& y) {
    if constexpr (real_value<V>) {
      return lanewise::fmod_of(x, y);
    } else {
      return select(y == 0, y, sub<>::of(x, mul<>::of(div<>::of(x, y), y)));
    }
  }
};

/// The remainder with the sign of `Y`.
template <class X = arg<0>, class Y = arg<1>>
struct mod : detail::applied<mod<X, Y>, X, Y> {
  template <class V>
  OPKILN_FUNCTION static auto of(const V& x, const V& y) {
    const V rest = fmod<>::of(x, y);
    return select(rest != 0 && (rest < 0) != (y < 0), add<>::of(rest, y), rest);
  }
};

template <class X = arg<0>, class Y = arg<1>>
struct pow : detail::applied<pow<X, Y>, X, Y> {
  template <class V>
  OPKILN_FUNCTION static auto of(const V& x, const V& y) {
    if constexpr (real_value<V>) {
      return opkiln::pow(x, y);
    } else {
      V power = 1;
      V square = x;
      for (int bit = 0; bit < (8 * int{sizeof(lanewise::element_of<V>)}) - 1; ++bit) {
        power = select(((y >> bit) & 1) == 0, power, mul<>::of(power, square));
        square = mul<>::of(square, square);
      }
      return select(y < 0 && x != 1 && x != -1, V(0), power);
    }
  }
};

template <class X = arg<0>>
struct abs : detail::applied<abs<X>, X> {
  template <class V>
  OPKILN_FUNCTION static auto of(const V& x) {
    if constexpr (real_value<V>) {
      return opkiln::abs(x);
    } else {
      return select(x < 0, neg<>::of(x), x);
    }
  }
};

/// -1, 0 or 1. NaN stays NaN.
template <class X = arg<0>>
struct sign : detail::applied<sign<X>, X> {
  template <class V>
  OPKILN_FUNCTION static auto of(const V& x) {
    return select(x > 0, V(1), select(x < 0, V(-1), x));
  }
};

/// These two give NaN if either is.
template <class X = arg<0>, class Y = arg<1>>
struct min : detail::applied<min<X, Y>, X, Y> {
  template <class V>
  OPKILN_FUNCTION static auto of(const V& x, const V& y) {
    return minimum(x, y);
  }
};

template <class X = arg<0>, class Y = arg<1>>
struct max : detail::applied<max<X, Y>, X, Y> {
  template <class V>
  OPKILN_FUNCTION static auto of(const V& x, const V& y) {
    return maximum(x, y);
  }
};

template <class X = arg<0>, class Low = arg<1>, class High = arg<2>>
struct clamp : detail::applied<clamp<X, Low, High>, X, Low, High> {
  template <class V>
  OPKILN_FUNCTION static auto of(const V& x, const V& low, const V& high) {
    return opkiln::clamp(x, low, high);
  }
};

template <class X = arg<0>>
struct floor : detail::applied<floor<X>, X> {
  OPKILN_FUNCTION static auto of(const auto& x) { return opkiln::floor(x); }
};

template <class X = arg<0>>
struct ceil : detail::applied<ceil<X>, X> {
  OPKILN_FUNCTION static auto of(const auto& x) { return opkiln::ceil(x); }
};

/// Ties go to even.
template <class X = arg<0>>
struct round : detail::applied<round<X>, X> {
  OPKILN_FUNCTION static auto of(const auto& x) { return nearest(x); }
};

template <class X = arg<0>>
struct sqrt : detail::applied<sqrt<X>, X> {
  OPKILN_FUNCTION static auto of(const auto& x) { return opkiln::sqrt(x); }
};

}  // namespace opkiln::fn
