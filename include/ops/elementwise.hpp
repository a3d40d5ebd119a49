// Operators that take each element on its own. Codes become real numbers, and real numbers codes,
// as docs/quantization.md says. `dst` may be the very same tensor as an input.
#pragma once

#include <optional>
#include <type_traits>

#include <ops/binary_plan.hpp>
#include <ops/detail/elementwise/operator.hpp>

namespace opkiln {

/// The quantizers are for quantized tensors. With two that differ, identity requantizes.
struct activate_problem {
  shape input{};
  std::optional<opkiln::activation> activation{};  ///< Identity if left out.
  quantizer src{};
  quantizer dst{};
};

/// Of `add` and `multiply`. The output has the shape of `input`.
struct binary_problem {
  shape input{};
  /// The shape of `other`, which is repeated along each axis where it has 1. If left out, `input`.
  shape other_input{};
  std::optional<opkiln::activation> activation{};  ///< Applied to the result.
  quantizer src{};
  quantizer other{};
  quantizer dst{};
};

/// What `quantize` plans.
struct quantize_problem {
  shape input{};
  quantizer dst{};
};

/// What `dequantize` plans.
struct dequantize_problem {
  shape input{};
  quantizer src{};
};

namespace detail {

struct activate_op : elementwise_operator<activate_problem, combination::none> {
  static constexpr const char* name = "activate";
};

template <class Dtype>
using binary_signature = types<Dtype, Dtype, Dtype>;

template <combination Combines>
struct binary_operator : elementwise_operator<binary_problem, Combines> {
  using signatures = mp::mp_transform<binary_signature, real_dtypes>;
  template <class Arguments>
  using plan = binary_plan<elementwise_spec, Arguments>;
};
struct add_op : binary_operator<combination::sum> {
  static constexpr const char* name = "add";
};
struct multiply_op : binary_operator<combination::product> {
  static constexpr const char* name = "multiply";
};

struct quantize_op : elementwise_operator<quantize_problem, combination::none> {
  static constexpr const char* name = "quantize";
  static constexpr bool divides = true;
  using signatures = mp_list<types<f32, none, qs8>, types<f32, none, qa8>>;

  template <bool HasSignature, bool HasLayout>
  static constexpr void explain() {
    static_assert(HasSignature, "opkiln: quantize takes from_to<f32, qs8 or qa8>");
    weightless_operator::explain<true, HasLayout>();
  }
};

struct dequantize_op : elementwise_operator<dequantize_problem, combination::none> {
  static constexpr const char* name = "dequantize";
  using signatures = mp_list<types<qs8, none, f32>, types<qa8, none, f32>>;

  template <bool HasSignature, bool HasLayout>
  static constexpr void explain() {
    static_assert(HasSignature, "opkiln: dequantize takes from_to<qs8 or qa8, f32>");
    weightless_operator::explain<true, HasLayout>();
  }
};

}  // namespace detail

/// An activation on its own. Its `plan` gives a `unary_plan`.
template <class Dtype, class Layout, class Backend, class... Options>
struct activate : detail::kernel<detail::activate_op, Dtype, Layout, Backend, Options...> {};

/// `src + other`. Its `plan` gives a `binary_plan`.
template <class Dtype, class Layout, class Backend, class... Options>
struct add : detail::kernel<detail::add_op, Dtype, Layout, Backend, Options...> {};

/// `src * other`. Its `plan` gives a `binary_plan`.
template <class Dtype, class Layout, class Backend, class... Options>
struct multiply : detail::kernel<detail::multiply_op, Dtype, Layout, Backend, Options...> {};

/// As ONNX's QuantizeLinear: ties go to even. Its `plan` gives a `unary_plan`.
template <class Types, class Layout, class Backend, class... Options>
struct quantize : detail::kernel<detail::quantize_op, Types, Layout, Backend, Options...> {};

/// As ONNX's DequantizeLinear. Its `plan` gives a `unary_plan`.
template <class Types, class Layout, class Backend, class... Options>
struct dequantize : detail::kernel<detail::dequantize_op, Types, Layout, Backend, Options...> {};

template <>
struct detail::operator_of<activate> {
  using type = activate_op;
};
template <>
struct detail::operator_of<add> {
  using type = add_op;
};
template <>
struct detail::operator_of<multiply> {
  using type = multiply_op;
};
template <>
struct detail::operator_of<quantize> {
  using type = quantize_op;
};
template <>
struct detail::operator_of<dequantize> {
  using type = dequantize_op;
};

/// The one-call form of `activate`. The problem needs no shape.
template <class Backend = cpu, class Src, class Dst, class Layout, class DstLayout, memory Space>
OPKILN_BY_FLAGS status run_activate(const view<Src, Layout, Space>& src,
                                    const view<Dst, DstLayout, Space>& dst,
                                    const activate_problem& problem,
                                    detail::threads_or_stream<Backend> on = {}) {
  return detail::run_weightless_once<activate<Dst, Layout, Backend>>(problem, on, src, dst);
}

/// The one-call form of `add`. The problem needs no shapes.
template <class Backend = cpu, class Src, class Other, class Dst, class Layout, class OtherLayout,
          class DstLayout, memory Space>
OPKILN_BY_FLAGS status run_add(const view<Src, Layout, Space>& src,
                               const view<Other, OtherLayout, Space>& other,
                               const view<Dst, DstLayout, Space>& dst, binary_problem problem = {},
                               detail::threads_or_stream<Backend> on = {}) {
  if (problem.other_input == shape{}) problem.other_input = other.shape();
  return detail::run_weightless_once<add<Dst, Layout, Backend>>(problem, on, src, other, dst);
}

/// The one-call form of `multiply`. The problem needs no shapes.
template <class Backend = cpu, class Src, class Other, class Dst, class Layout, class OtherLayout,
          class DstLayout, memory Space>
OPKILN_BY_FLAGS status run_multiply(const view<Src, Layout, Space>& src,
                                    const view<Other, OtherLayout, Space>& other,
                                    const view<Dst, DstLayout, Space>& dst,
                                    binary_problem problem = {},
                                    detail::threads_or_stream<Backend> on = {}) {
  if (problem.other_input == shape{}) problem.other_input = other.shape();
  return detail::run_weightless_once<multiply<Dst, Layout, Backend>>(problem, on, src, other, dst);
}

/// The one-call form of `quantize`. The problem needs no shape.
template <class Backend = cpu, class Src, class Dst, class Layout, class DstLayout, memory Space>
OPKILN_BY_FLAGS status run_quantize(const view<Src, Layout, Space>& src,
                                    const view<Dst, DstLayout, Space>& dst,
                                    const quantize_problem& problem,
                                    detail::threads_or_stream<Backend> on = {}) {
  return detail::run_weightless_once<
      quantize<from_to<std::remove_const_t<Src>, Dst>, Layout, Backend>>(problem, on, src, dst);
}

/// The one-call form of `dequantize`. The problem needs no shape.
template <class Backend = cpu, class Src, class Dst, class Layout, class DstLayout, memory Space>
OPKILN_BY_FLAGS status run_dequantize(const view<Src, Layout, Space>& src,
                                      const view<Dst, DstLayout, Space>& dst,
                                      const dequantize_problem& problem,
                                      detail::threads_or_stream<Backend> on = {}) {
  return detail::run_weightless_once<
      dequantize<from_to<std::remove_const_t<Src>, Dst>, Layout, Backend>>(problem, on, src, dst);
}

}  // namespace opkiln
