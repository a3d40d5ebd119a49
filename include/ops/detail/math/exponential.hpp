// The exponential, the logarithm, and the functions that are made of them. The polynomials are
// minimax fits of the relative error.
#pragma once

#include <cstdint>
#include <numbers>

#include <ops/detail/math/value.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::lanewise {

// ln 2 in two parts, the first so short that its product with an exponent is exact.
// NOLINTNEXTLINE(modernize-use-std-numbers)
inline constexpr float ln2_high = 0.693359375F;
inline constexpr float ln2_low = -2.12194440e-4F;

// e^x as (1 + excess) * 2^(first + second). Two factors reach the subnormals and infinity.
template <real V>
struct split_exponential {
  using bits = like<std::uint32_t, V>;

  V excess;
  bits first;
  bits second;

  OPKILN_HOST_DEVICE split_exponential(const V& given, float lowest) {
    const V x = smaller(89.0F, larger(lowest, given));
    // x = k ln 2 + r. Adding 1.5 * 2^23 rounds k and leaves it in the low bits.
    const V shifted = fused(x, float{std::numbers::log2e_v<float>}, 0x1.8p23F);
    const V k = shifted - 0x1.8p23F;
    const V r = fused(k, -ln2_low, fused(k, -ln2_high, x));
    excess = fused(
        r * r, polynomial(r, 0.0013882521F, 0.008366519F, 0.0416672F, 0.16666543F, 0.49999997F), r);
    const bits exponent = recast<std::uint32_t>(shifted);
    first = exponent >> 1U;
    second = exponent - first;
  }

  // Only the low 9 bits of the exponent count.
  OPKILN_HOST_DEVICE static V power(const bits& exponent) {
    return recast<float>((exponent + 127U) << 23U);
  }
};

template <real V>
OPKILN_HOST_DEVICE V exp_of(const V& x) {
  const split_exponential<V> parts(x, -104);
  const V scale = parts.power(parts.first);
  return fused(parts.excess, scale, scale) * parts.power(parts.second);
}

template <real V>
OPKILN_HOST_DEVICE V expm1_of(const V& x) {
  const split_exponential<V> parts(x, -20);
  const V scale = parts.power(parts.first);
  return fused(parts.excess, scale, scale - parts.power(0U - parts.second)) *
         parts.power(parts.second);
}

template <real V>
OPKILN_HOST_DEVICE V log_of(const V& x) {
  const auto is_subnormal = x < 0x1p-126F;
  // x = 2^k (1 + f), with 1 + f between the roots of 1/2 and of 2.
  constexpr std::uint32_t root_of_half = 0x3F3504F3;
  const auto bits = recast<std::uint32_t>(chosen(is_subnormal, x * 0x1p23F, x)) - root_of_half;
  const V k =
      converted<float>(recast<std::int32_t>(bits) >> 23) - chosen(is_subnormal, 23.0F, 0.0F);
  const V f = recast<float>((bits & 0x7FFFFFU) + root_of_half) - 1.0F;
  const V series = polynomial(f, -0.076322764F, 0.12760858F, -0.13160636F, 0.14201882F,
                              -0.16623327F, 0.2000122F, -0.25000823F, 0.3333333F, -0.5F);
  const V usual = fused(k, float{ln2_high}, fused(f * f, series, k * ln2_low) + f);
  return chosen(x > 0.0F, chosen(x < infinite(), usual, x),
                chosen(x == 0.0F, -infinite(), not_a_number()));
}

template <real V>
OPKILN_HOST_DEVICE V log1p_of(const V& x) {
  const V sum = x + 1.0F;
  const V lost = (x - (sum - 1.0F)) / sum;
  return log_of(sum) + chosen(sum > 0.0F && sum < infinite(), lost, 0.0F);
}

template <real V>
OPKILN_HOST_DEVICE V logistic_of(const V& x) {
  const V small = exp_of(-magnitude(x));
  return chosen(x < 0.0F, small, 1.0F) / (small + 1.0F);
}

template <real V>
OPKILN_HOST_DEVICE V tanh_of(const V& x) {
  const V grown = expm1_of(smaller(20.0F, magnitude(x) * 2.0F));
  return signed_as(grown / (grown + 2.0F), x);
}

// One rational function, which reaches 1 at 3.92. In halves, its polynomials round 1 ulp less.
template <real V>
OPKILN_HOST_DEVICE V erf_of(const V& x) {
  const V size = magnitude(x);
  const V square = size * size;
  const V cube = square * square * square;
  const V above = fused(polynomial(square, 2.0500872e-06F, 0.0002848835F, 0.0037656396F), cube,
                        // NOLINTNEXTLINE(modernize-use-std-numbers): it is fitted.
                        polynomial(square, 0.052748796F, 0.19040695F, 1.1283791F));
  const V below = fused(polynomial(square, 3.8091755e-05F, 0.0011625416F, 0.014969261F), cube,
                        polynomial(square, 0.11410932F, 0.5020765F, 1.0F));
  return signed_as(chosen(size >= 3.92F, 1.0F, smaller(1.0F, size * above / below)), x);
}

// The normal distribution's share below x. Its tail is a power of two, since 1 + erf would cancel
// there. At 13.1 the exponent reaches -127, and the tail 0.
template <real V>
OPKILN_HOST_DEVICE V normal_share_of(const V& x) {
  const V exponent = polynomial(smaller(13.1F, magnitude(x)), 5.0907854e-08F, -1.6879391e-06F,
                                2.0110929e-05F, -8.4267565e-05F, -0.00039255735F, 0.0073932284F,
                                -0.05271028F, -0.45914617F, -1.1511109F, -1.0F);
  const V shifted = exponent + 0x1.8p23F;
  const V tail =
      polynomial(exponent - (shifted - 0x1.8p23F), 0.0013264739F, 0.009671517F, 0.055507336F,
                 // NOLINTNEXTLINE(modernize-use-std-numbers): it is fitted.
                 0.24022242F, 0.693147F, 1.0F) *
      split_exponential<V>::power(recast<std::uint32_t>(shifted));
  return chosen(x < 0.0F, tail, 1.0F - tail);
}

// For |x| below 700, to 1e-12.
template <class Wide>
OPKILN_HOST_DEVICE Wide wide_exp_of(const Wide& x) {
  const Wide shifted = (x * std::numbers::log2e) + 0x1.8p52;
  const Wide r = x - ((shifted - 0x1.8p52) * std::numbers::ln2);
  const Wide series = polynomial(r, 1.0 / 3628800, 1.0 / 362880, 1.0 / 40320, 1.0 / 5040, 1.0 / 720,
                                 1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5, 1.0, 1.0);
  return series * recast<double>((recast<std::uint64_t>(shifted) + 1023U) << 52U);
}

// Of a positive, finite float, to 1e-12 of the result.
template <real V>
OPKILN_HOST_DEVICE like<double, V> wide_log_of(const V& x) {
  const auto is_subnormal = x < 0x1p-126F;
  constexpr std::uint32_t root_of_half = 0x3F3504F3;
  const auto bits = recast<std::uint32_t>(chosen(is_subnormal, x * 0x1p23F, x)) - root_of_half;
  const auto k = (recast<std::int32_t>(bits) >> 23) - chosen(is_subnormal, 23, 0);
  const auto m = converted<double>(recast<float>((bits & 0x7FFFFFU) + root_of_half));
  const auto s = (m - 1.0) / (m + 1.0);
  return (converted<double>(k) * std::numbers::ln2) +
         (s * polynomial(s * s, 2.0 / 13, 2.0 / 11, 2.0 / 9, 2.0 / 7, 2.0 / 5, 2.0 / 3, 2.0));
}

// With the special cases of C's powf.
template <real V>
OPKILN_HOST_DEVICE V pow_of(const V& x, const V& y) {
  const V size = magnitude(x);
  const V rough = y * log_of(size);
  const V exact = converted<float>(wide_exp_of(converted<double>(y) * wide_log_of(size)));
  const V beyond = chosen(rough > 0.0F, infinite(), chosen(rough < 0.0F, 0.0F, rough));
  const V power = chosen(size == 1.0F && y == y,  // NOLINT(misc-redundant-expression): not NaN.
                         1.0F, chosen(magnitude(rough) < 110.0F, exact, beyond));
  const auto is_whole = rounded(y) == y;
  const auto is_odd = is_whole && rounded(y * 0.5F) != y * 0.5F;
  const V usual = chosen(x < 0.0F && size < infinite() && !is_whole, not_a_number(),
                         chosen(is_odd, signed_as(power, x), power));
  return chosen(y == 0.0F || x == 1.0F, 1.0F, usual);
}

// (e^x + sign * e^-x) / 2.
template <real V>
OPKILN_HOST_DEVICE V hyperbolic(const V& x, double sign) {
  const auto grown = wide_exp_of(converted<double>(smaller(100.0F, larger(-100.0F, x))));
  return converted<float>((grown + (sign / grown)) * 0.5);
}

// The logarithm of twice a number whose square would overflow.
template <real V>
OPKILN_HOST_DEVICE V unless_huge(const V& size, const V& excess) {
  const auto is_huge = size > 0x1p14F;
  return log1p_of(chosen(is_huge, size - 1.0F, excess)) +
         chosen(is_huge, float{std::numbers::ln2_v<float>}, 0.0F);
}

template <real V>
OPKILN_HOST_DEVICE V asinh_of(const V& x) {
  const V size = magnitude(x);
  return signed_as(unless_huge(size, size + (x * x / (root_of(fused(x, x, 1.0F)) + 1.0F))), x);
}

template <real V>
OPKILN_HOST_DEVICE V acosh_of(const V& x) {
  const V above = x - 1.0F;
  return chosen(x < 1.0F, not_a_number(),
                unless_huge(x, above + root_of(fused(above, above, above + above))));
}

template <real V>
OPKILN_HOST_DEVICE V atanh_of(const V& x) {
  const V size = magnitude(x);
  return chosen(size > 1.0F, not_a_number(),
                signed_as(log1p_of((size + size) / (1.0F - size)) * 0.5F, x));
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::lanewise
