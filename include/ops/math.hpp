// What a function of one's own is made of. A value `V` is a scalar or a vector of lanes, and has
// C++'s operators, also with a plain number as one operand. docs/arrays.md gives each error in ulp.
#pragma once

#include <cstdint>
#include <type_traits>

#include <ops/detail/math/exponential.hpp>
#include <ops/detail/math/periodic.hpp>
#include <ops/detail/math/value.hpp>

namespace opkiln::inline OPKILN_FLAGS {

/// A float, or lanes of them.
template <class V>
concept real_value = detail::lanewise::real<V>;
/// The same for any element: float, int32_t, int64_t, or bool, which a comparison gives.
template <class V>
concept lane_value = detail::lanewise::value<V>;

/// `mask ? a : b` in each lane. Both are computed.
template <lane_value Mask, lane_value A, lane_value B>
OPKILN_HOST_DEVICE auto select(const Mask& mask, const A& a, const B& b) {
  return detail::lanewise::chosen(mask, a, b);
}

/// These two give NaN if either is.
template <lane_value A, lane_value B>
OPKILN_HOST_DEVICE auto minimum(const A& a, const B& b) {
  // NOLINTNEXTLINE(misc-redundant-expression)
  return select(a == a, detail::lanewise::smaller(a, b), a);
}
template <lane_value A, lane_value B>
OPKILN_HOST_DEVICE auto maximum(const A& a, const B& b) {
  // NOLINTNEXTLINE(misc-redundant-expression)
  return select(a == a, detail::lanewise::larger(a, b), a);
}

/// NaN stays NaN. Where `low` is above `high`, it gives `high`.
template <lane_value V, lane_value Low, lane_value High>
OPKILN_HOST_DEVICE V clamp(const V& x, const Low& low, const High& high) {
  return detail::lanewise::smaller(high, detail::lanewise::larger(low, x));
}

/// `a * b + c`, rounded once where the instruction set can. `*` and `+` of vectors never are.
template <real_value V, lane_value B, lane_value C>
OPKILN_HOST_DEVICE V multiply_add(const V& a, const B& b, const C& c) {
  return detail::lanewise::fused(a, b, c);
}

template <real_value V>
OPKILN_HOST_DEVICE V abs(const V& x) {
  return detail::lanewise::magnitude(x);
}
/// To the nearest whole number, ties to even.
template <real_value V>
OPKILN_HOST_DEVICE V nearest(const V& x) {
  return detail::lanewise::rounded(x);
}
template <real_value V>
OPKILN_HOST_DEVICE V floor(const V& x) {
  const V whole = opkiln::nearest(x);
  return select(whole > x, whole - 1.0F, whole);
}
template <real_value V>
OPKILN_HOST_DEVICE V ceil(const V& x) {
  return -opkiln::floor(-x);
}
template <real_value V>
OPKILN_HOST_DEVICE V sqrt(const V& x) {
  return detail::lanewise::root_of(x);
}
template <real_value V>
OPKILN_HOST_DEVICE V exp(const V& x) {
  return detail::lanewise::exp_of(x);
}
template <real_value V>
OPKILN_HOST_DEVICE V expm1(const V& x) {
  return detail::lanewise::expm1_of(x);
}
template <real_value V>
OPKILN_HOST_DEVICE V log(const V& x) {
  return detail::lanewise::log_of(x);
}
template <real_value V>
OPKILN_HOST_DEVICE V log1p(const V& x) {
  return detail::lanewise::log1p_of(x);
}
template <real_value V, lane_value Exponent>
OPKILN_HOST_DEVICE V pow(const V& x, const Exponent& y) {
  return detail::lanewise::pow_of(x, detail::lanewise::lifted<V>(y));
}
/// 1 / (1 + e^-x).
template <real_value V>
OPKILN_HOST_DEVICE V logistic(const V& x) {
  return detail::lanewise::logistic_of(x);
}
template <real_value V>
OPKILN_HOST_DEVICE V tanh(const V& x) {
  return detail::lanewise::tanh_of(x);
}
template <real_value V>
OPKILN_HOST_DEVICE V erf(const V& x) {
  return detail::lanewise::erf_of(x);
}
template <real_value V>
OPKILN_HOST_DEVICE V sin(const V& x) {
  return detail::lanewise::quarter_turns<V>(x).sine_after(0);
}
template <real_value V>
OPKILN_HOST_DEVICE V cos(const V& x) {
  return detail::lanewise::quarter_turns<V>(x).sine_after(1);
}

}  // namespace opkiln::inline OPKILN_FLAGS
