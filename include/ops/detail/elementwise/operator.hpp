// What the elementwise operators share: their spec and its validation.
#pragma once

#include <cstdint>
#include <optional>

#include <ops/activation.hpp>
#include <ops/detail/core/quantizer.hpp>
#include <ops/detail/weightless/operator.hpp>

namespace opkiln::detail {

enum class combination : std::uint8_t { none, sum, product };

struct elementwise_spec : weightless_spec {
  shape other_input{};
  opkiln::activation activation{};
  quantizer src{};  // Each has a scale of 1 and no zero point where its tensor is not quantized.
  quantizer other{};
  quantizer dst{};
};

inline namespace OPKILN_FLAGS {

constexpr bool check_broadcast(elementwise_spec& spec, status& error) {
  if (spec.other_input == shape{}) spec.other_input = spec.input;
  for (std::size_t i = 0; i < shape_axes.size(); ++i) {
    const index_t has = spec.other_input.*shape_axes[i];
    const index_t whole = spec.input.*shape_axes[i];
    if (has != 1 && has != whole) {
      return refuse(error, errc::invalid_problem,
                    "other_input: the {} is {}, but must be 1 or the input's {}", axis_names[i],
                    has, whole);
    }
  }
  return true;
}

constexpr bool settle_activation(std::optional<activation> wanted,
                                 const std::optional<activation>& fixed, elementwise_spec& spec,
                                 status& error) {
  using kind = activation::kind;
  if (!settle(wanted, fixed)) return refuse_option(error, "activation");
  if (!wanted) return true;
  const kind function = wanted->function;
  spec.activation = function == kind::clamp ? *wanted : activation{function};
  const bool needs_exp = function == kind::sigmoid || function == kind::silu;
  const char* const fault = function > kind::hard_sigmoid ? "its function is unknown"
                            : !are_ordered(spec.activation.low, spec.activation.high)
                                ? "a clamp needs low <= high, and neither may be NaN"
                            : needs_exp && !spec.key.types.dst.is_float()
                                ? "this one needs a float output"
                                : nullptr;
  return fault == nullptr || refuse(error, errc::invalid_problem, "activation: {}", fault);
}

}  // namespace OPKILN_FLAGS

template <class Problem, combination Combines>
struct elementwise_operator : weightless_operator<Problem, elementwise_spec> {
  static constexpr combination combines = Combines;
  static constexpr bool divides = false;  // Else by the output's scale, in place of multiplying.

  OPKILN_BY_FLAGS [[gnu::cold, gnu::noinline]] static constexpr bool resolve(
      const Problem& given, const Problem& fixed, const kernel_key& key, elementwise_spec& resolved,
      status& error) {
    if (!resolve_input(given.input, fixed.input, key, resolved, error)) return false;
    resolved.works_in_place = true;
    if constexpr (requires { given.src; }) resolved.src = given.src;
    if constexpr (requires { given.dst; }) resolved.dst = given.dst;
    if constexpr (requires { given.activation; }) {
      if (!settle_activation(given.activation, fixed.activation, resolved, error)) return false;
    }
    if constexpr (Combines != combination::none) {
      resolved.other = given.other;
      resolved.other_input = given.other_input;
      if (!check_broadcast(resolved, error)) return false;
    }
    return resolve_quantizer("src", resolved.src, key.types.src, error) &&
           resolve_quantizer("other", resolved.other, key.types.weights, error) &&
           resolve_quantizer("dst", resolved.dst, key.types.dst, error);
  }
};

}  // namespace opkiln::detail
