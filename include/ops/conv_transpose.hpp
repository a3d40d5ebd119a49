// Transposed convolution: each input pixel adds a window of products to a larger output.
#pragma once

#include <optional>
#include <type_traits>

#include <ops/activation.hpp>
#include <ops/detail/conv/operator.hpp>

namespace opkiln {

/// `out[o, y * stride + ky * dilation - padding.top, ...] += in[i, y, x] * filter[o, i, ky, kx]`.
/// A field that is left out takes the value fixed in the kernel's type, or else its default.
struct conv_transpose_problem {
  shape input{};
  index_t outputs = 0;  ///< Output channels of all groups together.
  index_t groups = 1;
  size2 window{};             ///< Has no default.
  size2 stride{};             ///< 1 if left out. The product of the two is at most 1024.
  opkiln::padding padding{};  ///< Is cut off the output.
  size2 output_padding{};     ///< Rows and columns added at the output's end. 0 if left out.
  size2 dilation{};           ///< 1 if left out.
  std::optional<opkiln::activation> activation{};  ///< Identity if left out.
  opkiln::quantization quantization{};
};

namespace detail {

inline namespace OPKILN_FLAGS {

// Each has packed weights of its own.
inline constexpr index_t most_phases = 1024;

[[gnu::cold, gnu::noinline]] constexpr bool resolve_transposed_axis(const axis_request& axis,
                                                                    index_t extra, index_t& output,
                                                                    status& error) {
  if (!check_padding(axis, error)) return false;
  if (extra < 0 || extra > geometry_limit) {
    return refuse(error, errc::invalid_problem,
                  "output_padding: it is {} along the {}, but must be in [0, {}]", extra, axis.name,
                  geometry_limit);
  }
  const checked whole = (checked(axis.input - 1) * axis.stride) +
                        (checked(axis.window - 1) * axis.dilation) + (1 + extra);
  if (whole.overflowed())
    return refuse(error, errc::overflow, "output: its {} overflows its size", axis.name);
  output = whole.value() - axis.before - axis.after;
  return output >= 1 ||
         refuse(error, errc::invalid_problem,
                "padding: it cuts {} off the {}, but the output has only {} without it",
                axis.before + axis.after, axis.name, whole.value());
}

[[gnu::cold, gnu::noinline]] constexpr bool resolve_transposed(conv_request& request,
                                                               const conv_request& fixed,
                                                               size2 extra, conv_spec& spec,
                                                               status& error) {
  if (!resolve_window(request, fixed, spec.geometry, error)) return false;
  conv_geometry& g = spec.geometry;
  g.is_transposed = true;
  if (g.stride.h > most_phases / g.stride.w) {
    return refuse(error, errc::invalid_problem,
                  "stride: it is {}x{}, but the product of the two is at most {}", g.stride.h,
                  g.stride.w, most_phases);
  }
  if (!extra) extra = 0;
  return resolve_transposed_axis(height_of(request), extra.h, g.output.h, error) &&
         resolve_transposed_axis(width_of(request), extra.w, g.output.w, error) &&
         resolve_filter(request, spec, error);
}

}  // namespace OPKILN_FLAGS

// Not a `converting_conv_operator`, or conv2d's kernels would take it.
struct conv_transpose_op : conv_operator<conv_transpose_op, conv_transpose_problem,
                                         conv_role::forward, forward_signatures> {
  static constexpr const char* name = "conv_transpose";
  using layouts = conv_layout_pairs;

  OPKILN_BY_FLAGS [[gnu::cold, gnu::noinline]] static constexpr conv_request request_of(
      const conv_transpose_problem& given) {
    return {.input = given.input,
            .outputs = given.outputs,
            .groups = given.groups,
            .window = given.window,
            .stride = given.stride,
            .dilation = given.dilation,
            .pad = given.padding,
            .activation = given.activation,
            .quantization = given.quantization};
  }

  OPKILN_BY_FLAGS static constexpr bool resolve(const problem& given, const problem& fixed,
                                                const kernel_key& key, spec& resolved,
                                                status& error) {
    resolved.name = name;
    resolved.key = key;
    conv_request request = request_of(given);
    return resolve_transposed(request, request_of(fixed), given.output_padding, resolved, error);
  }
};

}  // namespace detail

/// It has conv2d's dtypes and layouts, and its filter is (outputs, inputs / groups, h, w) too. Its
/// `plan` gives a `conv_plan`.
template <class Types, class Layouts, class Backend, class... Options>
struct conv_transpose
    : detail::kernel<detail::conv_transpose_op, Types, Layouts, Backend, Options...> {};

template <>
struct detail::operator_of<conv_transpose> {
  using type = conv_transpose_op;
};

/// Plans, packs and runs in one call, with scratch that it allocates. The problem needs only what
/// the views do not say. `bias` is a range with one value per output channel, or `{}`.
template <class Backend = cpu, class Src, class Weights, class Dst, class Layout, class DstLayout,
          memory Space>
OPKILN_BY_FLAGS status run_conv_transpose(
    const view<Src, Layout, Space>& src, const filter_view<Weights, Space>& filter,
    const detail::bias_argument<const bias_dtype<std::remove_const_t<Dst>>, Backend::info.space>&
        bias,
    const view<Dst, DstLayout, Space>& dst, const conv_transpose_problem& problem = {},
    detail::threads_or_stream<Backend> on = {}) {
  return detail::run_once<
      conv_transpose<detail::types_of<Src, Weights, Dst>, from_to<Layout, DstLayout>, Backend>>(
      detail::deduce(problem, src.shape(), filter.shape()), src, filter, bias, dst, on);
}

}  // namespace opkiln
