// How a kernel multiplies. A lane of the inputs and of the weights holds `depth` terms of a sum.

struct float_products {
  using vector = floats;
  static constexpr int depth = 1;
  static constexpr int temporaries = 0;  // Registers that a product takes besides its operands.
  static floats add(floats sum, floats inputs, floats weights) {
    return accumulate(sum, inputs, weights);
  }
};

// 8-bit values widened to int16. x86's byte product without VNNI is faster, but saturates.
struct pair_products {
  using vector = words;
  static constexpr int depth = 2;
  static constexpr int temporaries = 1;
  static words add(words sum, words inputs, words weights) {
    return dot_pairs(sum, inputs, weights);
  }
};

template <class Target, class Weights>
constexpr auto choose_products() {
  if constexpr (dtype(Weights{}).is_float()) {
    return float_products{};
  } else if constexpr (std::is_signed_v<storage_t<Weights>> &&
                       requires { typename Target::quads; }) {
    return typename Target::quads{};  // Less its zero point, an unsigned weight has nine bits.
  } else if constexpr (requires { typename Target::pairs; }) {
    return typename Target::pairs{};
  } else {
    return pair_products{};
  }
}

// Arm's quads take signed inputs. All other products take unsigned ones.
template <class Products>
inline constexpr bool takes_signed_codes = requires { typename Products::signed_inputs; };

template <class Products>
inline constexpr product_form form_of{lanes, registers, Products::depth, Products::temporaries,
                                      takes_signed_codes<Products>};

template <class Target, class Config>
struct checked_products {
  using type = decltype(choose_products<Target, typename Config::weights>());
  static_assert(form_of<type> == form_for<Target, Config>, "isa/traits.hpp must agree");
};
template <class Target, class Config>
using products_for = typename checked_products<Target, Config>::type;

// For the end of a tile's loop, where GCC would else move its sums between registers.
template <class Vector, int Count>
[[gnu::always_inline]] inline void pin_each(Vector (&sums)[Count]) {
#pragma GCC unroll 32
  for (Vector& sum : sums) sum = pinned(sum);
}

// Half of each piece of unsigned codes, as int16 with real zero at 0.
template <int Half>
inline words centred_pairs(words codes, std::uint8_t zero_point) {
  using shorts = elements_of<std::int16_t>;
  return as<words>(as<shorts>(zip<1, Half>(codes, words{})) - std::int16_t{zero_point});
}

// The one activation that tiles apply themselves.
struct tile_clamp {
  float low = activation{}.low;
  float high = activation{}.high;
  bool applies = false;

  tile_clamp() = default;
  explicit tile_clamp(const activation& f)
      : low(f.low), high(f.high), applies(f.function == activation::kind::clamp) {}

  template <class Vector, int Count>
  [[gnu::always_inline]] void operator()(Vector (&sums)[Count]) const {
    if constexpr (std::is_same_v<Vector, floats>) {
      if (!applies) return;
      const floats lows = splat(low);
      const floats highs = splat(high);
#pragma GCC unroll 32
      for (int i = 0; i < Count; ++i) sums[i] = clamp(sums[i], lows, highs);
    }
  }
};
