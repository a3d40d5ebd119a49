// The fully connected layer: each output sums the whole of one image.
#pragma once

#include <optional>
#include <type_traits>

#include <ops/activation.hpp>
#include <ops/detail/conv/operator.hpp>

namespace opkiln {

/// The filter's shape is `{outputs, input.c, input.h, input.w}`, and the output's
/// `{input.n, outputs, 1, 1}`. A matrix of rows is `{rows, columns, 1, 1}` in NHWC.
struct fully_connected_problem {
  shape input{};
  index_t outputs = 0;
  std::optional<opkiln::activation> activation{};  ///< Identity if left out.
  opkiln::quantization quantization{};
};

namespace detail {

struct fully_connected_op : converting_conv_operator<fully_connected_op, fully_connected_problem> {
  static constexpr const char* name = "fully_connected";

  OPKILN_BY_FLAGS [[gnu::cold, gnu::noinline]] static constexpr conv_request request_of(
      const fully_connected_problem& given) {
    const shape& input = given.input;
    return {.input = input,
            .outputs = given.outputs,
            .window = input == shape{} ? size2{} : size2{greater(input.h, 1), greater(input.w, 1)},
            .activation = given.activation,
            .quantization = given.quantization};
  }
};

}  // namespace detail

/// `Layouts` is one, or a `from_to<>` of two. Its `plan` gives a `conv_plan`.
template <class Types, class Layouts, class Backend, class... Options>
struct fully_connected
    : detail::kernel<detail::fully_connected_op, Types, Layouts, Backend, Options...> {};

template <>
struct detail::operator_of<fully_connected> {
  using type = fully_connected_op;
};

/// Plans, packs and runs in one call, with scratch that it allocates. The problem needs only what
/// the views do not say. `bias` is a range with one value per output, or `{}`.
template <class Backend = cpu, class Src, class Weights, class Dst, class Layout, class DstLayout,
          memory Space>
OPKILN_BY_FLAGS status run_fully_connected(
    const view<Src, Layout, Space>& src, const filter_view<Weights, Space>& filter,
    const detail::bias_argument<const bias_dtype<std::remove_const_t<Dst>>, Backend::info.space>&
        bias,
    const view<Dst, DstLayout, Space>& dst, const fully_connected_problem& problem = {},
    detail::threads_or_stream<Backend> on = {}) {
  return detail::run_once<
      fully_connected<detail::types_of<Src, Weights, Dst>, from_to<Layout, DstLayout>, Backend>>(
      detail::deduce(problem, src.shape(), filter.shape()), src, filter, bias, dst, on);
}

}  // namespace opkiln
