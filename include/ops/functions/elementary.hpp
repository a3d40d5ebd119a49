// The elementary functions of floats. docs/arrays.md gives their errors.
#pragma once

#include <numbers>

#include <ops/expression.hpp>

namespace opkiln::fn {

template <class X = arg<0>>
struct exp : detail::applied<exp<X>, X> {
  OPKILN_FUNCTION static auto of(const auto& x) { return opkiln::exp(x); }
};

template <class X = arg<0>>
struct expm1 : detail::applied<expm1<X>, X> {
  OPKILN_FUNCTION static auto of(const auto& x) { return opkiln::expm1(x); }
};

template <class X = arg<0>>
struct log : detail::applied<log<X>, X> {
  OPKILN_FUNCTION static auto of(const auto& x) { return opkiln::log(x); }
};

template <class X = arg<0>>
struct log1p : detail::applied<log1p<X>, X> {
  OPKILN_FUNCTION static auto of(const auto& x) { return opkiln::log1p(x); }
};

template <class X = arg<0>>
struct erf : detail::applied<erf<X>, X> {
  OPKILN_FUNCTION static auto of(const auto& x) { return opkiln::erf(x); }
};

template <class X = arg<0>>
struct tanh : detail::applied<tanh<X>, X> {
  OPKILN_FUNCTION static auto of(const auto& x) { return opkiln::tanh(x); }
};

template <class X = arg<0>>
struct sin : detail::applied<sin<X>, X> {
  OPKILN_FUNCTION static auto of(const auto& x) { return opkiln::sin(x); }
};

template <class X = arg<0>>
struct cos : detail::applied<cos<X>, X> {
  OPKILN_FUNCTION static auto of(const auto& x) { return opkiln::cos(x); }
};

template <class X = arg<0>>
struct tan : detail::applied<tan<X>, X> {
  template <class V>
  OPKILN_FUNCTION static auto of(const V& x) {
    const lanewise::quarter_turns<V> angle(x);
    return angle.sine_after(0) / angle.sine_after(1);
  }
};

template <class X = arg<0>>
struct asin : detail::applied<asin<X>, X> {
  OPKILN_FUNCTION static auto of(const auto& x) {
    return lanewise::signed_as(lanewise::angle_of(opkiln::abs(x), lanewise::other_leg(x)), x);
  }
};

template <class X = arg<0>>
struct acos : detail::applied<acos<X>, X> {
  OPKILN_FUNCTION static auto of(const auto& x) {
    const auto acute = lanewise::angle_of(lanewise::other_leg(x), opkiln::abs(x));
    return select(x < 0.0F, std::numbers::pi_v<float> - acute, acute);
  }
};

template <class X = arg<0>>
struct atan : detail::applied<atan<X>, X> {
  template <class V>
  OPKILN_FUNCTION static auto of(const V& x) {
    return lanewise::signed_as(lanewise::angle_of(opkiln::abs(x), V(1)), x);
  }
};

template <class X = arg<0>>
struct sinh : detail::applied<sinh<X>, X> {
  OPKILN_FUNCTION static auto of(const auto& x) {
    return select(opkiln::abs(x) < 0x1p-12F, x, lanewise::hyperbolic(x, -1));
  }
};

template <class X = arg<0>>
struct cosh : detail::applied<cosh<X>, X> {
  OPKILN_FUNCTION static auto of(const auto& x) { return lanewise::hyperbolic(x, 1); }
};

template <class X = arg<0>>
struct asinh : detail::applied<asinh<X>, X> {
  OPKILN_FUNCTION static auto of(const auto& x) { return lanewise::asinh_of(x); }
};

template <class X = arg<0>>
struct acosh : detail::applied<acosh<X>, X> {
  OPKILN_FUNCTION static auto of(const auto& x) { return lanewise::acosh_of(x); }
};

template <class X = arg<0>>
struct atanh : detail::applied<atanh<X>, X> {
  OPKILN_FUNCTION static auto of(const auto& x) { return lanewise::atanh_of(x); }
};

}  // namespace opkiln::fn
