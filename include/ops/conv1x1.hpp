// 1x1 convolution: at each pixel, a matrix product over the channels of each group.
#pragma once

#include <optional>
#include <type_traits>

#include <ops/activation.hpp>
#include <ops/detail/conv/operator.hpp>

namespace opkiln {

/// A field that is left out takes the value fixed in the kernel's type, or else its default.
/// The gradients take the problem of their forward operator.
struct conv1x1_problem {
  shape input{};
  index_t outputs = 0;  ///< Output channels of all groups together.
  index_t groups = 1;
  size2 stride{};  ///< 1 if left out.
  opkiln::padding padding{};
  std::optional<opkiln::activation> activation{};  ///< Identity if left out.
  opkiln::quantization quantization{};
};

namespace detail {

template <class Operator, conv_role Role, class Signatures>
struct conv1x1_operator : conv_operator<Operator, conv1x1_problem, Role, Signatures> {
  static constexpr bool is_pointwise = true;

  OPKILN_BY_FLAGS [[gnu::cold, gnu::noinline]] static constexpr conv_request request_of(
      const conv1x1_problem& given) {
    return {.input = given.input,
            .outputs = given.outputs,
            .groups = given.groups,
            .window = 1,
            .stride = given.stride,
            .pad = given.padding,
            .activation = given.activation,
            .quantization = given.quantization};
  }
};

struct conv1x1_op : conv1x1_operator<conv1x1_op, conv_role::forward, forward_signatures> {
  static constexpr const char* name = "conv1x1";
};
struct conv1x1_backward_data_op
    : conv1x1_operator<conv1x1_backward_data_op, conv_role::backward_data, float_signatures> {
  static constexpr const char* name = "conv1x1_backward_data";
};
struct conv1x1_backward_filter_op
    : conv1x1_operator<conv1x1_backward_filter_op, conv_role::backward_filter,
                       filter_gradient_signatures> {
  static constexpr const char* name = "conv1x1_backward_filter";
};

}  // namespace detail

/// The forward kernel. Its `plan` gives a `conv_plan`.
template <class Types, class Layout, class Backend, class... Options>
struct conv1x1 : detail::kernel<detail::conv1x1_op, Types, Layout, Backend, Options...> {};

/// The gradient of the input, from that of the output and the filter. Its `plan` gives a
/// `conv_plan`.
template <class Types, class Layout, class Backend, class... Options>
struct conv1x1_backward_data
    : detail::kernel<detail::conv1x1_backward_data_op, Types, Layout, Backend, Options...> {};

/// The gradient of the filter, from the input and the gradient of the output. Its `plan` gives a
/// `filter_gradient_plan`.
template <class Types, class Layout, class Backend, class... Options>
struct conv1x1_backward_filter
    : detail::kernel<detail::conv1x1_backward_filter_op, Types, Layout, Backend, Options...> {};

template <>
struct detail::operator_of<conv1x1> {
  using type = conv1x1_op;
};
template <>
struct detail::operator_of<conv1x1_backward_data> {
  using type = conv1x1_backward_data_op;
};
template <>
struct detail::operator_of<conv1x1_backward_filter> {
  using type = conv1x1_backward_filter_op;
};

/// Plans, packs and runs in one call, with scratch that it allocates. The problem needs only what
/// the views do not say. `bias` is a range with one value per output channel, or `{}`.
template <class Backend = cpu, class Src, class Weights, class Dst, class Layout, class DstLayout,
          memory Space>
OPKILN_BY_FLAGS status run_conv1x1(
    const view<Src, Layout, Space>& src, const filter_view<Weights, Space>& filter,
    const detail::bias_argument<const bias_dtype<std::remove_const_t<Dst>>, Backend::info.space>&
        bias,
    const view<Dst, DstLayout, Space>& dst, const conv1x1_problem& problem = {},
    detail::threads_or_stream<Backend> on = {}) {
  return detail::run_once<conv1x1<detail::types_of<Src, Weights, Dst>, Layout, Backend>>(
      detail::deduce(problem, src.shape(), filter.shape()), src, filter, bias, dst, on);
}

/// The one-call form of `conv1x1_backward_data`.
template <class Backend = cpu, class Src, class Weights, class Dst, class Layout, class DstLayout,
          memory Space>
OPKILN_BY_FLAGS status run_conv1x1_backward_data(const view<Src, Layout, Space>& dst_gradient,
                                                 const filter_view<Weights, Space>& filter,
                                                 const view<Dst, DstLayout, Space>& src_gradient,
                                                 const conv1x1_problem& problem = {},
                                                 detail::threads_or_stream<Backend> on = {}) {
  return detail::run_once<
      conv1x1_backward_data<detail::types_of<Src, Weights, Dst>, Layout, Backend>>(
      detail::deduce(problem, src_gradient.shape(), filter.shape()), dst_gradient, filter, {},
      src_gradient, on);
}

/// The one-call form of `conv1x1_backward_filter`.
template <class Backend = cpu, class Src, class Gradient, class Dst, class Layout,
          class GradientLayout, memory Space>
OPKILN_BY_FLAGS status run_conv1x1_backward_filter(
    const view<Src, Layout, Space>& src, const view<Gradient, GradientLayout, Space>& dst_gradient,
    const filter_view<Dst, Space>& filter_gradient, const conv1x1_problem& problem = {},
    detail::threads_or_stream<Backend> on = {}) {
  return detail::run_gradient_once<
      conv1x1_backward_filter<detail::types_of<Src, Gradient, Dst>, Layout, Backend>>(
      detail::deduce(problem, src.shape(), filter_gradient.shape()), on, src, dst_gradient,
      filter_gradient);
}

}  // namespace opkiln
