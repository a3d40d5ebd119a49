// Vector operations that are the same on every instruction set. Arithmetic, comparisons and `?:`
// are the compiler's own operators on `floats`, `ints` and `words`.

inline constexpr index_t vector_bytes = sizeof(words);

template <class To, class From>
inline To as(From v) {
  return reinterpret_cast<To>(v);
}

inline floats splat(float value) { return load_repeated<1>(&value); }
inline floats to_floats(ints v) { return __builtin_convertvector(v, floats); }
inline ints truncate_to_ints(floats v) { return __builtin_convertvector(v, ints); }

// Hides how an address came about. Else the compiler keeps every multiple of a stride in a
// register of its own, and runs out of them.
template <class Pointer>
inline Pointer opaque(Pointer address) {
  asm("" : "+r"(address));
  return address;
}

// The same for a value that a loop does not change, so that nothing made from it leaves the loop.
template <class Value>
inline Value opaque_here(Value value) {
  asm volatile("" : "+r"(value));
  return value;
}

// Makes the compiler forget what an object holds, so that it is read from memory where it is used.
template <class Object>
inline void opaque_memory(Object& object) {
  asm volatile("" : : "r"(&object) : "memory");
}

// NaN stays NaN.
inline floats clamp(floats v, floats low, floats high) { return min(high, max(low, v)); }

// A product that is rounded on its own, whatever the includer's -ffp-contract.
inline floats rounded_product(floats a, floats b) { return pinned(a * b); }

template <int... Lane>
inline ints lane_numbers(std::integer_sequence<int, Lane...> /*lanes*/) {
  return ints{Lane...};
}
// 0, 1, 2...
inline ints lane_numbers() { return lane_numbers(std::make_integer_sequence<int, lanes>{}); }

// The bits of lanes [first, last), for any two numbers.
inline std::uint32_t lane_bits(index_t first, index_t last) {
  return ((1U << bounded(last, 0, lanes)) - 1) & ~((1U << bounded(first, 0, lanes)) - 1);
}

template <class Vector>
inline Vector load_as(const void* from) {
  Vector v;
  std::memcpy(&v, from, sizeof v);
  return v;
}
template <class Vector>
inline void store_whole(void* to, Vector v) {
  std::memcpy(to, &v, sizeof v);
}

// In a register every element has a 32-bit lane: as a float if it is one, else as an integer.
template <class Element>
struct vector_for {
  using type = floats;
};
template <class Element>
  requires std::is_integral_v<Element>
struct vector_for<Element> {
  using type = ints;
};
template <class Element>
using vector_of = typename vector_for<Element>::type;

// `lanes` elements at any alignment.
template <class Element>
inline vector_of<Element> load(const Element* from) {
  if constexpr (sizeof(Element) == 4) {
    return load_as<vector_of<Element>>(from);
  } else if constexpr (std::is_same_v<Element, float16>) {
    return load_float16(from);
  } else if constexpr (std::is_same_v<Element, bfloat16>) {
    return as<floats>(load_upper_halves(reinterpret_cast<const std::uint16_t*>(from)));
  } else {
    return load_widened(from);
  }
}

// Rounds the upper halves to nearest, ties to even. A NaN's lower half could carry into its sign.
inline words rounded_to_upper_halves(words bits) {
  const auto is_even_tie_or_exact = as<words>((bits & 0x17FFFU) == 0);
  return bits + (~is_even_tie_or_exact & 0x8000U);
}

// Floats round to nearest, ties to even; integers keep their low bits.
template <class Element>
inline void store(Element* to, vector_of<Element> v) {
  if constexpr (sizeof(Element) == 4) {
    store_whole(to, v);
  } else if constexpr (std::is_same_v<Element, float16>) {
    store_float16(to, v);
  } else if constexpr (std::is_same_v<Element, bfloat16>) {
    const auto bits = as<words>(v);
    const auto is_nan = as<ints>(bits & 0x7FFFFFFFU) > 0x7F800000;
    store_upper_halves(reinterpret_cast<std::uint16_t*>(to),
                       is_nan ? bits | 0x400000U : rounded_to_upper_halves(bits));
  } else {
    store_narrowed(to, v);
  }
}

// For what was computed from elements of the same type alone. Any NaN then has the payload of one
// of them, or none, and rounding leaves it as it is.
template <class Element>
inline void store_computed(Element* to, vector_of<Element> v) {
  if constexpr (std::is_same_v<Element, bfloat16>) {
    store_upper_halves(reinterpret_cast<std::uint16_t*>(to), rounded_to_upper_halves(as<words>(v)));
  } else {
    store(to, v);
  }
}

// The first `count` lanes, 0 to all; no other memory is touched. The rest is loaded as zero.
template <class Element>
inline vector_of<Element> load_first(const Element* from, index_t count) {
  const words raw = load_bytes(from, count * index_t{sizeof(Element)});
  return load(reinterpret_cast<const Element*>(&raw));
}
template <class Element>
inline void store_first(Element* to, vector_of<Element> v, index_t count) {
  if constexpr (sizeof(Element) == 4) {
    store_bytes(to, as<words>(v), count * 4);
  } else {
    words raw{};
    store(reinterpret_cast<Element*>(&raw), v);
    store_bytes(to, raw, count * index_t{sizeof(Element)});
  }
}

// Lanes of `a` followed by `b`.
template <int... Source, class Vector>
[[gnu::always_inline]] inline Vector pick_lanes(Vector a, Vector b) {
#ifdef __NVCC__  // It does not expand a pack among the arguments of the other built-in.
  return __builtin_shuffle(a, b, Vector{Source...});
#else
  return __builtin_shufflevector(a, b, Source...);
#endif
}

// Where lane `lane` of the first result of `exchange` comes from, counting on into `b`.
constexpr int exchanged_lane(int lane, int run) {
  return (lane & run) == 0 ? lane : lanes + lane - run;
}

// Swaps the odd runs of `Run` lanes in `a` with the even ones in `b`: one step of a transpose.
template <int Run, int... Lane>
[[gnu::always_inline]] inline void exchange(words& a, words& b,
                                            std::integer_sequence<int, Lane...> /*lanes*/) {
  const words even = pick_lanes<exchanged_lane(Lane, Run)...>(a, b);
  b = pick_lanes<(exchanged_lane(Lane, Run) + Run)...>(a, b);
  a = even;
}

// Transposes a square matrix of blocks of `Block` lanes, one row to a vector.
template <int Block, int Run = Block>
[[gnu::always_inline]] inline void transpose(words (&rows)[lanes / Block]) {
  if constexpr (Run < lanes) {
    constexpr int apart = Run / Block;
#pragma GCC unroll 16
    for (int i = 0; i < lanes / Block; ++i) {
      if ((i & apart) == 0)
        exchange<Run>(rows[i], rows[i | apart], std::make_integer_sequence<int, lanes>{});
    }
    transpose<Block, 2 * Run>(rows);
  }
}

// To the nearest integer, ties away from zero. The result must fit.
inline ints round_half_away(floats v) {
  // The float just below one half: adding a full half would carry 0.49999997 up to 1.
  const auto nudge = as<floats>((as<words>(v) & 0x80000000U) | 0x3EFFFFFFU);
  return truncate_to_ints(v + nudge);
}

// Added to a number, it rounds that to an integer k, and leaves 2^k's exponent in the low bits.
inline constexpr float exponent_shift = 0x1.8p23F + 127;
inline floats power_of_two(floats shifted) { return as<floats>(as<words>(shifted) << 23); }
// ln 2 in two parts, the first so short that its product with an exponent is exact.
inline constexpr float ln2_start = 0.693359375F;  // NOLINT(modernize-use-std-numbers)
inline constexpr float ln2_rest = -2.12194440e-4F;

// e^v to about 2 ulp. It is 0 below -87 and infinite above 88.3; NaN stays NaN. Its steps wait for
// each other, so several vectors take each step together.
template <int Count>
[[gnu::always_inline]] inline void exponentiate(floats (&v)[Count]) {
  floats shifted[Count];
  floats series[Count];
#pragma GCC unroll 4
  for (int i = 0; i < Count; ++i) {
    const floats x = clamp(v[i], splat(-88), splat(89));  // It is k ln 2 and a rest.
    shifted[i] =
        pinned(multiply_add(x, splat(std::numbers::log2e_v<float>), splat(exponent_shift)));
    const floats k = shifted[i] - exponent_shift;
    v[i] = multiply_add(k, splat(-ln2_rest), multiply_add(k, splat(-ln2_start), x));
    series[i] = splat(0.0013882521F);
  }
#pragma GCC unroll 8
  for (const float term : {0.008366519F, 0.0416672F, 0.16666543F, 0.49999997F, 1.0F, 1.0F}) {
#pragma GCC unroll 4
    for (int i = 0; i < Count; ++i) series[i] = pinned(multiply_add(series[i], v[i], splat(term)));
  }
#pragma GCC unroll 4
  for (int i = 0; i < Count; ++i) v[i] = series[i] * power_of_two(shifted[i]);
}
inline floats exponential(floats v) {
  floats one[]{v};
  exponentiate(one);
  return one[0];
}

// The codes of an integer type, less its zero point. Clamping to them in float keeps the
// conversion to integers in range.
struct code_range {
  floats lowest;
  floats highest;

  code_range(dtype type, std::int32_t zero_point)
      : lowest(splat(static_cast<float>(type.lowest() - zero_point))),
        highest(splat(type.bits() == 32 ? 2147483520.0F
                                        : static_cast<float>(type.highest() - zero_point))) {}

  // NaN gives the lowest.
  [[nodiscard]] floats saturate(floats v) const { return min(max(v, lowest), highest); }
};
