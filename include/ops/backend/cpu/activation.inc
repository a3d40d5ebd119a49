// The activations, on one vector.

// `real` is v in real units. It differs from v only where v counts output codes.
inline floats hard_swish_of(floats v, floats real) {
  return rounded_product(rounded_product(v, clamp(real + 3, floats{}, splat(6))), splat(1.0F / 6));
}

// Without `IsNonlinear`, only for identity and clamp.
template <bool IsNonlinear>
[[gnu::always_inline]] inline floats activate(const activation& f, floats v) {
  using kind = activation::kind;
  if (!IsNonlinear || f.function <= kind::clamp) return clamp(v, splat(f.low), splat(f.high));
  if (f.function == kind::hard_swish) return hard_swish_of(v, v);
  if (f.function == kind::hard_sigmoid) return hard_swish_of(splat(1), v);
  return (f.function == kind::silu ? v : splat(1)) / (1 + exponential(-v));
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
