// A dense convolution as an implicit product: rows are windows, and the depth is their taps.
#pragma once

#include <cstdint>

#include <ops/backend/gpu/conv1x1/forward.hpp>
#include <ops/backend/gpu/product/streamed.hpp>

namespace opkiln::detail::OPKILN_GPU {

// For the tiled product.
template <class Src, class Dst, class Epilogue>
struct window_product : conv1x1_product<Src, Dst, Epilogue> {
  using base = conv1x1_product<Src, Dst, Epilogue>;
  using base::src, base::pixels, base::filter, base::group_inputs;
  using typename base::entry;
  static constexpr bool needs_more_registers = true;

  divider tap_length;
  divider taps_across;
  divider rows_apart;  // The dilations.
  divider columns_apart;

  window_product(const conv_call& call, const pixel_axis& walked)
      : base(call, walked),
        tap_length(group_inputs),
        taps_across(greater(walked.across.taps, 1)),
        rows_apart(walked.down.dilation),
        columns_apart(walked.across.dilation) {}

  // How many taps of a window that starts at `origin` lie before `edge`.
  OPKILN_DEVICE static int taps_before(index_t edge, index_t origin, const divider& apart,
                                       int taps) {
    return edge <= origin ? 0
                          : static_cast<int>(lesser(apart.quotient(edge - origin - 1) + 1, taps));
  }

  [[nodiscard]] OPKILN_DEVICE window_place a_row(const entry& /*own*/, index_t pixel) const {
    const window_axis& down = pixels.down;
    const window_axis& across = pixels.across;
    const place at = pixels.locate(pixel);
    const index_t top = (at.y * down.stride) - down.pad;
    const index_t left = (at.x * across.stride) - across.pad;
    const int y = taps_before(0, top, rows_apart, down.taps);
    const int x = taps_before(0, left, columns_apart, across.taps);
    const int height = taps_before(down.inputs, top, rows_apart, down.taps) - y;
    const int width = taps_before(across.inputs, left, columns_apart, across.taps) - x;
    return {src.pixel_offset(at.n, top, left), static_cast<std::uint16_t>(y),
            static_cast<std::uint16_t>(x), static_cast<std::uint16_t>(height),
            static_cast<std::uint16_t>(width)};
  }

  [[nodiscard]] OPKILN_DEVICE window_place a_depth(const entry& own, index_t depth) const {
    index_t y = filter.within_part(depth);
    const index_t c = (own.group * group_inputs) + tap_length.take(y);
    const index_t x = taps_across.take(y);
    if (y >= pixels.down.taps) return nowhere<window_place>();
    return {src.offset({0, c, y * pixels.down.dilation, x * pixels.across.dilation}),
            static_cast<std::uint16_t>(y), static_cast<std::uint16_t>(x), 0, 0};
  }
};

// For the streamed product. With more than one tap, the channels are whole vectors.
template <class Element>
struct window_source {
  using element = Element;
  static constexpr int resident = 2;

  channel_reader<Element> read;
  window_axis down;
  window_axis across;
  signed_codes codes;
  filter_rows<Element> filter;
  divider tap_length;
  divider taps_across;

  window_source(const conv_call& call, const pixel_axis& walked)
      : read(call.src),
        down(walked.down),
        across(walked.across),
        codes(input_codes(*call.spec)),
        filter(*call.spec, index_t{down.taps} * across.taps),
        tap_length(round_up(call.src.size.c, per_vector<Element>)),
        taps_across(across.taps) {}

  [[nodiscard]] OPKILN_DEVICE quad<word> vector_at(const place& output, index_t depth) const {
    index_t tap = filter.within_part(depth);
    place at{output.n, tap_length.take(tap), 0, 0};
    const index_t column = taps_across.take(tap);
    quad<word> all = repeated(is_code<Element> ? codes.padding : 0);
    if (down.reads(output.y, tap, at.y) && across.reads(output.x, column, at.x)) all = read(at);
    OPKILN_UNROLL
    for (int i = 0; i < 4; ++i) all[i] ^= is_code<Element> ? codes.flip : 0;
    return all;
  }
};

// Whether a `window_source` suits.
template <class Src>
constexpr bool has_window_vectors(const conv_spec& spec, index_t taps) {
  const layout order = spec.key.layout.src;
  return spec.geometry.groups == 1 && (order.is_channels_last() || order.block() > 1) &&
         (taps == 1 || group_inputs_of(spec) % per_vector<Src> == 0);
}

// The kernel for so many pixels, and taps of each window, as a bit of a schedule.
template <class Src>
constexpr unsigned product_for(const conv_spec& spec, index_t pixels, index_t taps) {
  constexpr index_t enough_tiles = 128;
  constexpr index_t long_sum = 4 * product_lines * per_word<Src>;
  const index_t depth = filter_rows<Src>(spec, taps).length;
  const index_t columns = group_outputs_of(spec);
  const checked tiles =
      checked(divide_up(pixels, wide_tile::rows)) * divide_up(columns, wide_tile::columns);
  if (has_window_vectors<Src>(spec, taps) && tiles.value() < enough_tiles && depth >= long_sum &&
      depth <= longest_streamed_sum) {
    return streamed_tiles;
  }
  return tiles_for<Src>(pixels, columns, depth);
}

// `Tiled` is `conv1x1_product` or `window_product`.
template <template <class, class, class> class Tiled, class Src, class Dst, class Epilogue,
          unsigned Kernels>
status start_convolution(const conv_call& call, const pixel_axis& pixels) {
  if constexpr ((Kernels & streamed_tiles) != 0) {
    const index_t taps = index_t{pixels.down.taps} * pixels.across.taps;
    if (product_for<Src>(*call.spec, pixels.size(call.dst.size.n), taps) == streamed_tiles) {
      const window_source<Src> source(call, pixels);
      return streamed_product<window_source<Src>, Dst, Epilogue>::start(source, call, pixels,
                                                                        source.filter.length);
    }
  }
  const Tiled<Src, Dst, Epilogue> product(call, pixels);
  return start_product<Kernels>(product, product.outputs.padding_lanes, call.workers.stream);
}

}  // namespace opkiln::detail::OPKILN_GPU
