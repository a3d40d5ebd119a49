// The trigonometric functions and the remainder. Their arguments are reduced exactly, in double.
#pragma once

#include <cstdint>
#include <numbers>

#include <ops/detail/math/value.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::lanewise {

// The nearest multiple of a power of two. Beyond 2^51 of them, some multiple that is near.
template <class Wide>
OPKILN_HOST_DEVICE Wide nearest_multiple(const Wide& x, double unit) {
  return (x + (0x1.8p52 * unit)) - (0x1.8p52 * unit);
}

// An angle as quarter turns: a whole number of them, and the sine and cosine of the rest.
template <real V>
struct quarter_turns {
  like<std::int32_t, V> whole;
  V sine;
  V cosine;

  OPKILN_HOST_DEVICE explicit quarter_turns(const V& angle) {
    // 2 / pi in pieces of 24 bits, so that each product with a float is exact.
    constexpr double pieces[]{0xA2F983p-24,  0x6E4E44p-48,  0x1529FCp-72,  0x2757D1p-96,
                              0xF534DDp-120, 0xC0DB62p-144, 0x95993Cp-168, 0x439041p-192};
    const auto x = converted<double>(angle);
    like<double, V> turns = 0.0;
    like<double, V> rest = 0.0;
    for (const double piece : pieces) {
      auto term = x * piece;
      for (int twice = 0; twice < 2; ++twice) term = term - nearest_multiple(term, 4);
      const auto own = nearest_multiple(term, 1);
      rest = rest + (term - own);
      const auto carried = nearest_multiple(rest, 1);
      rest = rest - carried;
      turns = turns + own + carried;
    }
    whole = recast<std::int32_t>(converted<float>(turns) + 0x1.8p23F);
    const auto r = rest * (std::numbers::pi / 2);
    sine = converted<float>(r * polynomial(r * r, -1.0 / 39916800, 1.0 / 362880, -1.0 / 5040,
                                           1.0 / 120, -1.0 / 6, 1.0));
    cosine = converted<float>(
        polynomial(r * r, -1.0 / 3628800, 1.0 / 40320, -1.0 / 720, 1.0 / 24, -0.5, 1.0));
  }

  // Of the angle and so many more quarter turns.
  [[nodiscard]] OPKILN_HOST_DEVICE V sine_after(int more) const {
    const auto quarter = (whole & 3) + more;
    const V unsigned_sine = chosen((quarter & 1) == 0, sine, cosine);
    return chosen((quarter & 2) == 0, unsigned_sine, -unsigned_sine);
  }
};

// The angle from 0 to pi / 2 whose tangent is `above / below`. Neither is negative.
template <real V>
OPKILN_HOST_DEVICE V angle_of(const V& above, const V& below) {
  const auto is_steep = above > below;
  const V t = chosen(is_steep, below, above) / chosen(is_steep, above, below);
  const V series = polynomial(t * t, 0.0029206926F, -0.016367929F, 0.043211862F, -0.07552215F,
                              0.106660046F, -0.14211056F, 0.19993773F, -0.33333153F);
  const V angle = fused(t * t * t, series, t);
  return chosen(is_steep, (std::numbers::pi_v<float> / 2) - angle, angle);
}

template <real V>
OPKILN_HOST_DEVICE V other_leg(const V& leg) {
  return root_of((1.0F - leg) * (1.0F + leg));
}

// As C's fmodf. Each step takes off 24 bits of the quotient, so that its product is exact.
template <real V>
OPKILN_HOST_DEVICE V fmod_of(const V& x, const V& y) {
  auto rest = converted<double>(magnitude(x));
  const auto divisor = converted<double>(magnitude(y));
  double scale = 0x1p264;
  for (int step = 0; step < 12; ++step, scale *= 0x1p-24)
    rest = rest - (nearest_multiple(rest / (divisor * scale), 1) * (divisor * scale));
  const V nearest = converted<float>(rest);
  const V remainder = chosen(nearest < 0.0F, nearest + magnitude(y), nearest);
  return chosen(magnitude(x) < magnitude(y), x, signed_as(remainder, x));
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::lanewise
