// Dense convolution: each output channel sums a window of all the input channels of its group.
#pragma once

#include <optional>
#include <type_traits>

#include <ops/activation.hpp>
#include <ops/detail/conv/operator.hpp>

namespace opkiln {

/// A field that is left out takes the value fixed in the kernel's type, or else its default.
struct conv2d_problem {
  shape input{};
  index_t outputs = 0;  ///< Output channels of all groups together.
  index_t groups = 1;
  size2 window{};  ///< Has no default.
  size2 stride{};  ///< 1 if left out.
  opkiln::padding padding{};
  size2 dilation{};   ///< 1 if left out.
  bool flip = false;  ///< True convolution, with the window reversed, in place of correlation.
  std::optional<opkiln::activation> activation{};  ///< Identity if left out.
  opkiln::quantization quantization{};
};

namespace detail {

struct conv2d_op : converting_conv_operator<conv2d_op, conv2d_problem> {
  static constexpr const char* name = "conv2d";

  OPKILN_BY_FLAGS [[gnu::cold, gnu::noinline]] static constexpr conv_request request_of(
      const conv2d_problem& given) {
    return {.input = given.input,
            .outputs = given.outputs,
            .groups = given.groups,
            .window = given.window,
            .stride = given.stride,
            .dilation = given.dilation,
            .pad = given.padding,
            .flip = given.flip,
            .activation = given.activation,
            .quantization = given.quantization};
  }
};

}  // namespace detail

/// `Layouts` is one, or a `from_to<>` of two, so that a network's first layer reads an image as it
/// is. Its `plan` gives a `conv_plan`.
template <class Types, class Layouts, class Backend, class... Options>
struct conv2d : detail::kernel<detail::conv2d_op, Types, Layouts, Backend, Options...> {};

template <>
struct detail::operator_of<conv2d> {
  using type = conv2d_op;
};

/// Plans, packs and runs in one call, with scratch that it allocates. The problem needs only what
/// the views do not say. `bias` is a range with one value per output channel, or `{}`.
template <class Backend = cpu, class Src, class Weights, class Dst, class Layout, class DstLayout>
OPKILN_BY_FLAGS status run_conv2d(
    const view<Src, Layout>& src, const filter_view<Weights>& filter,
    const detail::bias_argument<const bias_dtype<std::remove_const_t<Dst>>, memory::host>& bias,
    const view<Dst, DstLayout>& dst, const conv2d_problem& problem = {}, executor_ref on = {}) {
  return detail::run_once<
      conv2d<detail::types_of<Src, Weights, Dst>, from_to<Layout, DstLayout>, Backend>>(
      detail::deduce(problem, src.shape(), filter.shape()), src, filter, bias, dst, on);
}

}  // namespace opkiln
