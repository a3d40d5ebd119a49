// A layer that slides a window over 8-bit NHWC, as its firmware kernel reads it from flash.
#pragma once

#include <cstddef>
#include <cstdint>

#include <ops/detail/conv/weights.hpp>
#include <ops/detail/pool/operator.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::firmware {

using code = std::int8_t;

// Tiles leave the sums of two pixels and this many outputs, which are then requantized together.
inline constexpr index_t chunk_outputs = 32;
inline constexpr index_t sums_bytes = 2 * chunk_outputs * 4;

struct sliding_axis {
  index_t inputs;
  index_t outputs;
  std::uint16_t stride;
  std::uint16_t taps;
  std::uint16_t dilation;
  std::uint16_t padding;  // Before the first input.

  [[nodiscard]] constexpr index_t origin_of(index_t output) const {
    return (output * stride) - padding;
  }
  [[nodiscard]] constexpr index_t reach() const { return (index_t{taps - 1} * dilation) + 1; }
  [[nodiscard]] constexpr bool is_pointwise() const {
    return taps == 1 && stride == 1 && inputs == outputs;
  }

  // The taps that are not on padding. Most windows need no turn of either loop.
  [[nodiscard, gnu::always_inline]] interval taps_inside(index_t origin) const {
    interval inside{0, taps};
    for (index_t at = origin; at < 0 && inside.first < taps; at += dilation) ++inside.first;
    for (index_t at = origin + reach() - 1; at >= inputs && inside.last > inside.first;
         at -= dilation)
      --inside.last;
    return inside;
  }
};

enum class method : std::uint8_t {
  windows,    // Any convolution: each window is gathered, and multiplied as one long pixel.
  pointwise,  // The pixels are the windows.
  one_pixel,  // No other pixel shares its weights, so a tile takes more outputs.
  depthwise,
  maximum,
};

// What an instruction set's tiles take at once.
struct tile_sizes {
  index_t run_terms;  // Adjacent weights of one output.
  index_t depthwise_channels;
  bool widens_inputs;
};

// For the roundings that are defined in floats.
struct float_rounding {
  quantization codes;
  opkiln::activation activation;
};

struct layer_call;
struct pair_results;

using finisher = void (*)(const pair_results&, index_t first_output, index_t count);

struct layer {
  void (*run)(const layer_call&) = nullptr;
  finisher finish = nullptr;
  finisher finish_any = nullptr;  // For large multipliers too.
  const float_rounding* in_floats = nullptr;
  sliding_axis down{};
  sliding_axis across{};
  index_t src_pixel = 0;  // From one to the next.
  index_t dst_pixel = 0;
  index_t groups = 1;
  index_t inputs = 0;  // Channels of one group.
  index_t outputs = 0;
  index_t terms = 0;  // Of a sum, in whole runs.
  // Packed weights are a header, the multipliers, their shifts, and the tiles' biases and weights.
  index_t shifts_offset = 0;
  index_t tiles_offset = 0;
  index_t packed_bytes = 0;
  std::uint32_t label = 0;
  std::int8_t output_mask = 0;  // 0 if all outputs share a multiplier, of which a chunk is stored.
  code src_zero = 0;
  code dst_zero = 0;
  code lowest = -128;
  code highest = 127;

  [[nodiscard]] constexpr index_t src_row() const { return across.inputs * src_pixel; }
  [[nodiscard]] constexpr index_t dst_row() const { return across.outputs * dst_pixel; }
  // The rows of its input that it needs at once.
  [[nodiscard]] constexpr index_t held_rows() const { return lesser(down.reach(), down.inputs); }
};

struct packed_start {
  std::uint32_t label;
  std::uint32_t has_large_multiplier;  // One of 1/2 or more. Then all are as TensorFlow Lite's.
};

// Some rows of one image.
struct layer_call {
  const firmware::layer* layer;
  const code* src;
  index_t src_top;  // The row at `src`.
  const std::byte* packed;
  code* dst;  // The first of `rows`.
  interval rows;
  std::byte* scratch;          // It starts with the sums.
  std::uintptr_t to_residual;  // From each output. 0 without one.
};

// Where two pixels' sums go, with all that requantizes them. A lone pixel is both.
struct pair_results {
  std::int32_t* sums;
  const std::int32_t* multipliers;
  const std::int8_t* shifts;
  index_t output_mask;
  code* pixels[2]{};
  std::int32_t zero;
  std::int32_t lowest;
  std::int32_t highest;
  index_t terms;
  finisher finish;
  const layer_call* call;

  [[gnu::noinline]] explicit pair_results(const layer_call& whole)
      : sums(reinterpret_cast<std::int32_t*>(whole.scratch)),
        multipliers(reinterpret_cast<const std::int32_t*>(whole.packed + sizeof(packed_start))),
        shifts(reinterpret_cast<const std::int8_t*>(whole.packed) + whole.layer->shifts_offset),
        output_mask(+whole.layer->output_mask),
        zero(+whole.layer->dst_zero),
        lowest(+whole.layer->lowest),
        highest(+whole.layer->highest),
        terms(whole.layer->terms),
        finish(reinterpret_cast<const packed_start*>(whole.packed)->has_large_multiplier != 0
                   ? whole.layer->finish_any
                   : whole.layer->finish),
        call(&whole) {}
};

// The part of a window that lies inside the image.
struct inner_window {
  const code* first;  // Channel 0 of its first tap.
  index_t rows;
  index_t columns;
  index_t first_tap;
};

// What a layer's windows have in common.
struct window_steps {
  index_t row;
  index_t column;
  index_t row_taps;
  index_t tile_bytes;  // Of depthwise weights.
  std::int32_t zero;
};

// Whole tiles of a depthwise layer's channels.
struct depthwise_chunk {
  const std::byte* tile = nullptr;
  index_t first = 0;
  index_t count = 0;
  std::int32_t* sums = nullptr;
};

// Rows of bytes to copy.
struct byte_rows {
  index_t count;
  index_t bytes;
  index_t from_step;
  index_t to_step;
};

constexpr index_t tile_outputs(method way, const tile_sizes& tiles) {
  return way == method::depthwise ? tiles.depthwise_channels : way == method::one_pixel ? 4 : 2;
}

constexpr method method_of(const conv_spec& spec, const tile_sizes& tiles) {
  const conv_geometry& g = spec.geometry;
  if (g.groups == g.input.c && g.groups == g.output.c && g.groups >= tiles.depthwise_channels)
    return method::depthwise;
  if (g.output.h * g.output.w == 1) return method::one_pixel;
  const bool is_pointwise = g.window == 1 && g.stride == 1 && g.pad == padding{} && g.groups == 1;
  return is_pointwise ? method::pointwise : method::windows;
}
constexpr method method_of(const pool_spec& /*spec*/, const tile_sizes& /*tiles*/) {
  return method::maximum;
}

constexpr sliding_axis axis_of(index_t inputs, index_t outputs, index_t stride, index_t taps,
                               index_t dilation, index_t padding) {
  // Validation has kept them that short.
  const auto narrow = [](index_t length) { return static_cast<std::uint16_t>(length); };
  return {inputs, outputs, narrow(stride), narrow(taps), narrow(dilation), narrow(padding)};
}

// These two leave out the functions. `src_pixel` and `dst_pixel` are 0 for tensors without gaps.
constexpr layer describe(const conv_spec& spec, const tile_sizes& tiles, index_t src_pixel,
                         index_t dst_pixel) {
  const conv_geometry& g = spec.geometry;
  const quantization& q = spec.quantization;
  const method way = method_of(spec, tiles);
  const bool is_depthwise = way == method::depthwise;
  const bool shares_multiplier = q.filter.scale != 0;
  layer made{
      .down = axis_of(g.input.h, g.output.h, g.stride.h, g.window.h, g.dilation.h, g.pad.top),
      .across = axis_of(g.input.w, g.output.w, g.stride.w, g.window.w, g.dilation.w, g.pad.left),
      .src_pixel = greater(src_pixel, g.input.c),
      .dst_pixel = greater(dst_pixel, g.output.c),
      .groups = is_depthwise ? 1 : g.groups,
      .inputs = g.group_inputs(),
      .outputs = is_depthwise ? g.output.c : g.group_outputs(),
      .terms = is_depthwise ? g.taps() : round_up(g.taps() * g.group_inputs(), tiles.run_terms),
      .output_mask = static_cast<std::int8_t>(shares_multiplier ? 0 : -1),
      .src_zero = static_cast<code>(q.src.zero_point),
      .dst_zero = static_cast<code>(q.dst.zero_point)};
  if (q.rounding == rounding::tflite) {
    made.lowest = static_cast<code>(spec.lowest_code);
    made.highest = static_cast<code>(spec.highest_code);
  }
  const index_t multipliers = shares_multiplier ? lesser(g.output.c, chunk_outputs) : g.output.c;
  made.shifts_offset = index_t{sizeof(packed_start)} + (4 * multipliers);
  made.tiles_offset = made.shifts_offset + round_up(multipliers, 4);
  made.packed_bytes = made.tiles_offset + (made.groups * (4 + made.terms) *
                                           round_up(made.outputs, tile_outputs(way, tiles)));
  const packed_header header = header_of(spec);
  made.label =
      hash_numbers({bits_as<std::int32_t>(header.filter), bits_as<std::int32_t>(header.codes),
                    tiles.run_terms, static_cast<index_t>(way)});
  return made;
}

constexpr layer describe(const pool_spec& spec, const tile_sizes& /*tiles*/, index_t /*src_pixel*/,
                         index_t /*dst_pixel*/) {
  const shape& in = spec.input;
  return {.down = axis_of(in.h, spec.output.h, spec.stride.h, spec.window.h, 1, spec.pad.top),
          .across = axis_of(in.w, spec.output.w, spec.stride.w, spec.window.w, 1, spec.pad.left),
          .src_pixel = in.c,
          .dst_pixel = in.c,
          .outputs = in.c};
}

// True when a pixel is a window as tiles take it, so that nothing is gathered.
constexpr bool has_whole_runs(const layer& own) {
  return own.down.is_pointwise() && own.across.is_pointwise() && own.inputs == own.terms;
}

// The sums; the widened inputs of two pixels; and the gathered windows.
constexpr index_t scratch_bytes(const layer& own, method way, const tile_sizes& tiles) {
  if (way == method::maximum) return 0;
  if (way == method::depthwise) return sums_bytes;
  if (way == method::one_pixel) return sums_bytes + (has_whole_runs(own) ? 0 : own.terms);
  const bool gathers = way == method::windows || !has_whole_runs(own);
  return sums_bytes + (own.terms * ((tiles.widens_inputs ? 4 : 0) + (gathers ? 2 : 0)));
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::firmware
