// Expressions as types. A function is a struct with `template <class V> static V apply(V x)`, and
// an expression is a function of all the inputs of its kernel.
#pragma once

#include <cstdint>
#include <type_traits>

#include <ops/detail/base/bits.hpp>
#include <ops/dtype.hpp>
#include <ops/math.hpp>

/// In front of a function's `apply`, it lets GPU threads call it too.
#define OPKILN_FUNCTION OPKILN_BY_FLAGS OPKILN_HOST_DEVICE

namespace opkiln {

namespace detail {

// What holds a dtype's elements while functions work on them.
template <class Dtype, class Storage = storage_t<Dtype>>
using lane_element =
    std::conditional_t<std::is_integral_v<Storage>,
                       std::conditional_t<std::is_same_v<Storage, bool> || sizeof(Storage) == 8,
                                          Storage, std::int32_t>,
                       float>;

template <class Function, class... Floats>
consteval int count_operands() {
  if constexpr (requires { Function::inputs; }) {
    return Function::inputs;
  } else if constexpr (sizeof...(Floats) > 16 || requires { Function::apply(Floats{}...); }) {
    return sizeof...(Floats);
  } else {
    return count_operands<Function, float, Floats...>();
  }
}

// `Self::of` on the values of the operands, which are expressions.
template <class Self, class... Operands>
struct applied {
  static constexpr int inputs = [] {
    int most = 0;
    ((most = count_operands<Operands>() > most ? count_operands<Operands>() : most), ...);
    return most;
  }();

  template <class... Inputs>
  OPKILN_FUNCTION static auto apply(const Inputs&... all) {
    return lanewise::settled(Self::of(Operands::apply(all...)...));
  }
};

// Not every compiler takes a float as a template's argument.
struct float_bits {
  std::uint32_t bits;

  consteval float_bits(float value) : bits(bits_as<std::uint32_t>(value)) {}
};

// It is named by an integer, since nvcc spells a kernel's template arguments anew for the host.
template <std::uint32_t Bits>
struct float_constant {
  static constexpr int inputs = 0;
  static constexpr float value = bits_as<float>(Bits);

  template <class First>
  OPKILN_FUNCTION static auto apply(const First& /*first*/, const auto&... /*rest*/) {
    return lanewise::like<float, First>(value);
  }
};

}  // namespace detail

/// Input `Number` of the kernel, from 0.
template <int Number>
struct arg {
  static constexpr int inputs = Number + 1;

  template <class First, class... Rest>
  OPKILN_FUNCTION static const auto& apply(const First& first, const Rest&... rest) {
    static_assert(Number <= sizeof...(Rest), "opkiln: the kernel has no input of this number");
    if constexpr (Number == 0) {
      return first;
    } else {
      return arg<Number - 1>::apply(rest...);
    }
  }
};

/// A float that is part of the code: `number<0.5F>`.
template <detail::float_bits Value>
using number = detail::float_constant<Value.bits>;

/// The same for an integer or a truth value: `integer<3>`, `integer<1, boolean>`.
template <std::int64_t Value, class Dtype = i32>
struct integer {
  static constexpr int inputs = 0;

  template <class First>
  OPKILN_FUNCTION static auto apply(const First& /*first*/, const auto&... /*rest*/) {
    using element = detail::lane_element<Dtype>;
    return detail::lanewise::like<element, First>(static_cast<element>(Value));
  }
};

namespace fn {

namespace lanewise = detail::lanewise;

/// A function of one's own, on other expressions: `call<softsign, add<arg<0>, arg<1>>>`.
template <class Function, class... Operands>
struct call : detail::applied<call<Function, Operands...>, Operands...> {
  OPKILN_FUNCTION static auto of(const auto&... values) { return Function::apply(values...); }
};

}  // namespace fn
}  // namespace opkiln
