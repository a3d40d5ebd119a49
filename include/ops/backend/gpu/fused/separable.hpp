// A depthwise convolution as the source of a streamed product. Its outputs go from a thread's
// registers into the next stage's sums, and never reach memory.
#pragma once

#include <ops/backend/gpu/depthwise/weights.hpp>
#include <ops/backend/gpu/product/filter_rows.hpp>
#include <ops/backend/gpu/product/streamed.hpp>

namespace opkiln::detail::OPKILN_GPU {

template <class Element>
struct depthwise_source {
  using element = Element;
  using sum = sum_of<Element>;
  static constexpr int quads = per_word<Element>;
  static constexpr int resident = is_code<Element> ? 1 : 2;  // A vector of codes has 16 sums.
  static constexpr int rows_together = 3;                    // Their loads wait at the same time.
  using vector_sums = lanes<sum, 4 * quads>;

  channel_reader<Element> read;
  window_axis down;
  window_axis across;
  signed_codes codes;
  depthwise_filter<Element> filter;
  finisher<Element, Element, void> finish;
  filter_rows<Element> next_filter;
  word next_flip;

  // The call's output has a shape, and no memory.
  depthwise_source(const conv_call& call, const conv_spec& next)
      : read(call.src),
        down(window_geometry(*call.spec).down),
        across(window_geometry(*call.spec).across),
        codes(input_codes(*call.spec)),
        filter(*call.spec, call.filter),
        finish(call),
        next_filter(next),
        next_flip(input_codes(next).flip) {}

  OPKILN_DEVICE void add_tap(const quad<word>& stored, int row, int column, index_t c,
                             vector_sums& sums) const {
    const auto in = same_bits_as<lanes<Element, 4 * quads>>(stored);
    for (int part = 0; part < (is_code<Element> ? filter.parts : 1); ++part) {
      const auto weights = load_whole<vector_sums>(filter.at(part, row, column, c));
      OPKILN_UNROLL
      for (int i = 0; i < 4 * quads; ++i) {
        if constexpr (is_code<Element>) {
          sums[i] += static_cast<word>(codes.centred(in[i]) * filter.weight_in(weights[i], row));
        } else {
          sums[i] += widen(in[i]) * weights[i];
        }
      }
    }
  }

  OPKILN_DEVICE void add_column(const place& output, place at, int column,
                                vector_sums& sums) const {
    OPKILN_ROLLED
    for (int first = 0; first < down.taps; first += rows_together) {
      quad<word> inputs[rows_together]{};
      bool is_there[rows_together];
      OPKILN_UNROLL
      for (int i = 0; i < rows_together; ++i) {
        at.y = (output.y * down.stride) + (index_t{first + i} * down.dilation) - down.pad;
        is_there[i] = first + i < down.taps && is_inside(at.y, down.inputs);
        if (is_there[i]) inputs[i] = read(at);
      }
      OPKILN_UNROLL
      for (int i = 0; i < rows_together; ++i) {
        if (is_there[i]) add_tap(inputs[i], first + i, column, at.c, sums);
      }
    }
  }

  [[nodiscard]] OPKILN_DEVICE quad<word> vector_at(const place& output, index_t depth) const {
    place at{output.n, next_filter.within_part(depth), 0, 0};
    vector_sums sums{};
    if constexpr (is_code<Element>) {
      // The inputs are centred and the padding is skipped, so the fold must not count.
      sums = load_whole<vector_sums>(finish.table.fold + at.c);
      OPKILN_UNROLL
      for (word& each : sums.each) each = 0 - each;
    }
    OPKILN_ROLLED
    for (int column = 0; column < across.taps; ++column) {
      at.x = (output.x * across.stride) + (index_t{column} * across.dilation) - across.pad;
      if (is_inside(at.x, across.inputs)) add_column(output, at, column, sums);
    }
    auto all = same_bits_as<lanes<quad<sum>, quads>>(sums);
    lanes<quad<Element>, quads> done{};
    // Both move through their registers, so that the long epilogue is there only once.
    OPKILN_ROLLED
    for (int q = 0; q < quads; ++q, at.c += 4) {
      const quad<Element> four = finish.is_simple && at.c + 4 <= finish.channels
                                     ? finish.simply(all[0], finish.constants_of_quad(at.c))
                                     : finish.outputs(all[0], at, along::channels, 4);
      OPKILN_UNROLL
      for (int i = 0; i + 1 < quads; ++i) {
        all[i] = all[i + 1];
        done[i] = done[i + 1];
      }
      done[quads - 1] = four;
    }
    auto words = same_bits_as<quad<word>>(done);
    OPKILN_UNROLL
    for (int i = 0; i < 4; ++i) words[i] ^= is_code<Element> ? next_flip : 0;
    return words;
  }
};

// Each tile of outputs computes the depthwise stage again, and no tap is shared between pixels.
// That costs less than a launch and a round trip only for small windows, and few outputs or pixels.
template <class Element>
constexpr bool fuses_last_stages(const fused_spec& spec) {
  const layout order = spec.last().key.layout.src;
  const shape& size = spec.last().geometry.output;
  return (order.is_channels_last() || order.block() > 1) && spec.window_geometry().taps() <= 25 &&
         filter_rows<Element>(spec.last()).length <= longest_streamed_sum &&
         (size.c <= 320 || size.n * size.h * size.w <= 1024);
}

}  // namespace opkiln::detail::OPKILN_GPU
