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

/// An option of conv2d, for windows of 3x3 without stride or dilation. The CPU then computes tiles
/// of `Tile` by `Tile` outputs by Winograd's method, with 16 products for 2x2 and 36 for 4x4.
/// Floats round more, and a NaN or an infinity spoils its whole tile. Integers take 2x2 and keep
/// their bits.
template <int Tile>
struct winograd {
  static_assert(Tile == 2 || Tile == 4, "opkiln: winograd has tiles of 2 or 4");
  using field = winograd<2>;

  static constexpr void apply(conv2d_problem& /*problem*/) {}
};

namespace detail {

template <class Config>
inline constexpr int winograd_tile_of =
    mp::mp_contains<typename Config::options, winograd<4>>::value   ? 4
    : mp::mp_contains<typename Config::options, winograd<2>>::value ? 2
                                                                    : 0;

// Input channels of a group. Floats are summed as one block, and integers hold four times their
// sum.
inline constexpr index_t most_winograd_floats = 4096;
inline constexpr index_t most_winograd_codes = 896;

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

  template <class Config>
  OPKILN_BY_FLAGS static constexpr bool resolve_types(conv_spec& resolved, status& error) {
    if constexpr (winograd_tile_of<Config> > 0) {
      constexpr bool is_float = Config::key.types.src.is_float();
      static_assert(is_float || winograd_tile_of<Config> == 2,
                    "opkiln: integers take winograd<2> alone");
      constexpr index_t most = is_float ? most_winograd_floats : most_winograd_codes;
      const conv_geometry& g = resolved.geometry;
      if (g.window != 3 || g.stride != 1 || g.dilation != 1 || g.group_inputs() > most) {
        return refuse(error, errc::option_mismatch,
                      "{}: it needs a window of 3x3, no stride or dilation, and at most {} input "
                      "channels in a group",
                      "winograd", most);
      }
    }
    return converting_conv_operator::resolve_types<Config>(resolved, error);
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
template <class Backend = cpu, class Src, class Weights, class Dst, class Layout, class DstLayout,
          memory Space>
OPKILN_BY_FLAGS status run_conv2d(
    const view<Src, Layout, Space>& src, const filter_view<Weights, Space>& filter,
    const detail::bias_argument<const bias_dtype<std::remove_const_t<Dst>>, Backend::info.space>&
        bias,
    const view<Dst, DstLayout, Space>& dst, const conv2d_problem& problem = {},
    detail::threads_or_stream<Backend> on = {}) {
  return detail::run_once<
      conv2d<detail::types_of<Src, Weights, Dst>, from_to<Layout, DstLayout>, Backend>>(
      detail::deduce(problem, src.shape(), filter.shape()), src, filter, bias, dst, on);
}

}  // namespace opkiln
