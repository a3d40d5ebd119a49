// Any function in the place of a convolution's activation.
#pragma once

#include <ops/activation.hpp>
#include <ops/detail/conv/spec.hpp>
#include <ops/functions.hpp>

namespace opkiln {

/// An option of a forward convolution with a float output; in a fused one, of its last stage.
/// `Function` is a struct with `template <class V> static V apply(V x)`, or an expression of
/// `arg<0>`. It takes the f32 sums after the bias and the residual, before they are rounded to a
/// half. On the CPU it needs <ops/backend/cpu/epilogue.hpp>.
template <class Function>
struct epilogue {
  static_assert(detail::count_operands<Function>() <= 1,
                "opkiln: an epilogue is a function of one value");

  // The rest is for the library alone.
  using field = activation;
  using function = Function;

  // So that a problem which asks for an activation as well is refused.
  template <class Problem>
    requires requires(Problem problem) { problem.activation; }
  static constexpr void apply(Problem& problem) {
    problem.activation = activation{};
  }

  template <class Operator, class Dst>
  static constexpr bool suits = dtype(Dst{}).is_float() &&
                                requires { requires Operator::role == detail::conv_role::forward; };

  template <class V>
  OPKILN_FUNCTION static V of(const V& sums) {
    return detail::as_result<f32>(Function::apply(sums));
  }
};

}  // namespace opkiln
