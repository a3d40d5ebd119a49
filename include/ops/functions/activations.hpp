// The activations of neural networks.
#pragma once

#include <numbers>

#include <ops/expression.hpp>

namespace opkiln::fn {

template <class X = arg<0>>
struct relu : detail::applied<relu<X>, X> {
  template <class V>
  OPKILN_FUNCTION static auto of(const V& x) {
    return lanewise::larger(V(0), x);
  }
};

template <class X = arg<0>>
struct sigmoid : detail::applied<sigmoid<X>, X> {
  OPKILN_FUNCTION static auto of(const auto& x) { return logistic(x); }
};

template <class X = arg<0>>
struct silu : detail::applied<silu<X>, X> {
  OPKILN_FUNCTION static auto of(const auto& x) { return x * logistic(x); }
};

/// min(max(x + 3, 0), 6) / 6.
template <class X = arg<0>>
struct hard_sigmoid : detail::applied<hard_sigmoid<X>, X> {
  OPKILN_FUNCTION static auto of(const auto& x) {
    return opkiln::clamp(x + 3.0F, 0.0F, 6.0F) * (1.0F / 6);
  }
};

template <class X = arg<0>>
struct hard_swish : detail::applied<hard_swish<X>, X> {
  OPKILN_FUNCTION static auto of(const auto& x) {
    return x * opkiln::clamp(x + 3.0F, 0.0F, 6.0F) * (1.0F / 6);
  }
};

template <class X = arg<0>>
struct gelu : detail::applied<gelu<X>, X> {
  OPKILN_FUNCTION static auto of(const auto& x) { return x * lanewise::normal_share_of(x); }
};

/// The approximation by tanh.
template <class X = arg<0>>
struct gelu_tanh : detail::applied<gelu_tanh<X>, X> {
  OPKILN_FUNCTION static auto of(const auto& x) {
    constexpr float slope = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
    return x * logistic(x * multiply_add(x * x, slope * 0.044715F, slope));
  }
};

/// log(1 + e^x).
template <class X = arg<0>>
struct softplus : detail::applied<softplus<X>, X> {
  OPKILN_FUNCTION static auto of(const auto& x) {
    return lanewise::larger(0.0F, x) + opkiln::log1p(opkiln::exp(-opkiln::abs(x)));
  }
};

/// x * tanh(softplus(x)), with one exponential.
template <class X = arg<0>>
struct mish : detail::applied<mish<X>, X> {
  OPKILN_FUNCTION static auto of(const auto& x) {
    // From 20 on the tanh is 1, and further on the square would overflow.
    const auto power = opkiln::exp(lanewise::smaller(20.0F, x));
    const auto rise = power * (power + 2.0F);
    return x * (rise / (rise + 2.0F));
  }
};

/// `Y` is the slope below 0.
template <class X = arg<0>, class Y = arg<1>>
struct leaky_relu : detail::applied<leaky_relu<X, Y>, X, Y> {
  template <class V>
  OPKILN_FUNCTION static auto of(const V& x, const V& y) {
    return select(x < 0.0F, x * y, x);
  }
};

}  // namespace opkiln::fn
