// The activations, on one vector.

// `real` is v in real units. It differs from v only where v counts output codes.
inline floats hard_swish_of(floats v, floats real) {
  return rounded_product(rounded_product(v, clamp(real + 3, floats{}, splat(6))), splat(1.0F / 6));
}

// 1 / (1 + e^-v), to about 3 ulp. With v = r - k ln 2, e^-r is a quotient of two cubics, Pade's.
// It shares the one division, and has half the latency of a series.
inline floats sigmoid_of(floats v) {
  const floats x = clamp(v, splat(-89), splat(88));
  const floats shifted =
      pinned(multiply_add(x, splat(-std::numbers::log2e_v<float>), splat(exponent_shift)));
  const floats k = shifted - exponent_shift;
  // Unfused, the product with all of ln 2 would round too much.
  const floats r = is_fallback
                       ? multiply_add(k, splat(ln2_rest), multiply_add(k, splat(ln2_start), x))
                       : multiply_add(k, splat(std::numbers::ln2_v<float>), x);
  const floats even = multiply_add(r, r, splat(10));
  const floats odd = multiply_add(even, splat(1.0F / 12), splat(25.0F / 6));
  const floats below = multiply_add(r, odd, even);
  return below / multiply_add(power_of_two(shifted), multiply_add(-r, odd, even), below);
}

// Without `IsNonlinear`, only for identity and clamp.
template <bool IsNonlinear>
[[gnu::always_inline]] inline floats activate(const activation& f, floats v) {
  using kind = activation::kind;
  if (!IsNonlinear || f.function <= kind::clamp) return clamp(v, splat(f.low), splat(f.high));
  if (f.function == kind::hard_swish) return hard_swish_of(v, v);
  if (f.function == kind::hard_sigmoid) return hard_swish_of(splat(1), v);
  const floats share = sigmoid_of(v);
  return f.function == kind::silu ? rounded_product(v, share) : share;
}

template <bool IsNonlinear>
struct activator {
  activation f;

  [[gnu::always_inline]] floats operator()(floats v) const { return activate<IsNonlinear>(f, v); }
};

// The most usual nonlinear activation, for loops of its own, which keep its constants in registers.
struct hard_swisher {
  [[gnu::always_inline]] floats operator()(floats v) const { return hard_swish_of(v, v); }
};
