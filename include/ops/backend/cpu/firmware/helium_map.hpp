// Expressions of integers on Helium's four lanes: those that requantize sums, differences and
// products of codes. Any other stays scalar.
#pragma once

#include <cstdint>
#include <type_traits>

#include <ops/backend/cpu/isa/helium.hpp>
#include <ops/functions.hpp>

#ifdef __ARM_FEATURE_MVE
namespace opkiln::detail::inline OPKILN_FLAGS::helium {

// A specialisation has `of(inputs)`, which gives the expression of an array of vectors.
template <class Expression>
struct on_lanes {};
template <class Expression>
concept has_lanes = requires(const ints* inputs) { on_lanes<Expression>::of(inputs); };

template <int Number>
struct on_lanes<arg<Number>> {
  static ints of(const ints* inputs) { return inputs[Number]; }
};

template <std::int64_t Value>
struct on_lanes<integer<Value, i32>> {
  static ints of(const ints* /*inputs*/) { return ints{} + static_cast<std::int32_t>(Value); }
};

template <has_lanes X>
struct on_lanes<fn::cast<i32, X>> : on_lanes<X> {};

template <has_lanes X>
struct on_lanes<fn::cast<i8, X>> {
  static ints of(const ints* inputs) {
    return reinterpret_cast<ints>(reinterpret_cast<words>(on_lanes<X>::of(inputs)) << 24) >> 24;
  }
};

// Of two operands, as unsigned lanes, which wrap.
template <class X, class Y, auto Combine>
struct on_words {
  static ints of(const ints* inputs) {
    return reinterpret_cast<ints>(Combine(reinterpret_cast<words>(on_lanes<X>::of(inputs)),
                                          reinterpret_cast<words>(on_lanes<Y>::of(inputs))));
  }
};
inline words sum_of(words x, words y) { return x + y; }
inline words difference_of(words x, words y) { return x - y; }
inline words product_of(words x, words y) { return x * y; }

template <has_lanes X, has_lanes Y>
struct on_lanes<fn::add<X, Y>> : on_words<X, Y, sum_of> {};
template <has_lanes X, has_lanes Y>
struct on_lanes<fn::sub<X, Y>> : on_words<X, Y, difference_of> {};
template <has_lanes X, has_lanes Y>
struct on_lanes<fn::mul<X, Y>> : on_words<X, Y, product_of> {};

template <class X, class Y, ints (*Combine)(ints, ints)>
struct on_ints {
  static ints of(const ints* inputs) {
    return Combine(on_lanes<X>::of(inputs), on_lanes<Y>::of(inputs));
  }
};

template <has_lanes X, has_lanes Y>
struct on_lanes<fn::min<X, Y>> : on_ints<X, Y, smaller> {};
template <has_lanes X, has_lanes Y>
struct on_lanes<fn::max<X, Y>> : on_ints<X, Y, larger> {};
template <has_lanes X, has_lanes Low, has_lanes High>
struct on_lanes<fn::clamp<X, Low, High>> : on_lanes<fn::min<fn::max<X, Low>, High>> {};
template <has_lanes X, has_lanes Y>
struct on_lanes<fn::doubled_high_mul<X, Y>> : on_ints<X, Y, doubled_high_product> {};

template <has_lanes X, std::int64_t Bits>
  requires(Bits >= 0 && Bits < 32)
struct on_lanes<fn::shift_left<X, integer<Bits, i32>>> {
  static ints of(const ints* inputs) {
    return reinterpret_cast<ints>(reinterpret_cast<words>(on_lanes<X>::of(inputs))
                                  << static_cast<int>(Bits));
  }
};

template <has_lanes X, std::int64_t Bits>
  requires(Bits >= 0 && Bits < 32)
struct on_lanes<fn::rounding_shift<X, integer<Bits, i32>>> {
  static ints of(const ints* inputs) {
    ints v = on_lanes<X>::of(inputs);
    if constexpr (Bits > 0)
      asm("vrshr.s32 %q0, %q1, %2" : "=w"(v) : "w"(lowered_if_negative(v)), "n"(int{Bits}));
    return v;
  }
};

}  // namespace opkiln::detail::inline OPKILN_FLAGS::helium
#endif
