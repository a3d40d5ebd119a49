// Depthwise for any geometry: dilation, multipliers, strided data gradients and huge windows. A
// thread's tile is four rows by four channels, which share each tap's weights and its arithmetic.
#pragma once

#include <ops/backend/gpu/depthwise/columns.hpp>
#include <ops/backend/gpu/long_sums.hpp>

namespace opkiln::detail::OPKILN_GPU {

template <class Src, class Dst>
struct depthwise_gather : depthwise_operands<Src, Dst> {
  using operands = depthwise_operands<Src, Dst>;
  using operands::src, operands::codes, operands::filter, operands::finish, operands::down,
      operands::across, operands::padded_channels, operands::fan_out, operands::group_inputs;

  static constexpr int threads = 128;
  static constexpr int resident = 4;
  static constexpr int rows = 4;  // They are a spread apart, so that the same taps reach them all.
  using sum = sum_of<Src>;
  using tile = quad<sum>[rows];

  // What finished blocks of floats have added up to. Integers need none.
  struct carried {
    quad<float> totals[rows];
    int terms_in_block;
  };

  quad_walk walk;
  bool loads_quads;

  OPKILN_DEVICE void add_tap(const index_t (&channels)[4], index_t offset, index_t y,
                             const quad<sum>& weights, int row, tile& sums) const {
    OPKILN_UNROLL
    for (int out = 0; out < rows; ++out, y += down.stride) {
      if (!is_inside(y, down.inputs)) continue;
      const Src* const pixel = src.data + offset + (y * src.step.row);
      const quad<Src> in = loads_quads ? load_quad(pixel + channels[0])
                                       : quad<Src>{{pixel[channels[0]], pixel[channels[1]],
                                                    pixel[channels[2]], pixel[channels[3]]}};
      OPKILN_UNROLL
      for (int i = 0; i < 4; ++i) {
        if constexpr (is_code<Src>) {
          sums[out][i] +=
              static_cast<word>(codes.centred(in[i]) * filter.weight_in(weights[i], row));
        } else {
          sums[out][i] += widen(in[i]) * weights[i];
        }
      }
    }
  }

  OPKILN_DEVICE static void count_term(tile& sums, carried& earlier) {
    if (++earlier.terms_in_block < terms_per_block) return;
    earlier.terms_in_block = 0;
    OPKILN_UNROLL
    for (int i = 0; i < 4 * rows; ++i)
      carry_block(earlier.totals[i / 4][i % 4], sums[i / 4][i % 4]);
  }

  OPKILN_DEVICE void add_layer(const place& at, index_t layer, index_t source, tile& sums,
                               carried& earlier) const {
    index_t channels[4];
    OPKILN_UNROLL
    for (int i = 0; i < 4; ++i) {
      const index_t c = lesser(at.c + i, finish.channels - 1);
      channels[i] = src.channel_offset(
          i == 0 && loads_quads ? at.c : (fan_out.quotient(c) * group_inputs) + source);
    }
    OPKILN_ROLLED
    for (int column = 0; column < across.taps; ++column) {
      index_t x = 0;
      if (!across.reads(at.x, column, x)) continue;
      OPKILN_ROLLED
      for (int row = 0; row < down.taps; ++row) {
        index_t y = 0;
        if (!down.meets(at.y, row, y)) continue;
        add_tap(channels, src.pixel_offset(at.n, 0, x), y,
                load_quad(filter.at(layer, row, column, at.c)), row, sums);
        if constexpr (!is_code<Src>) count_term(sums, earlier);
      }
    }
  }

  OPKILN_DEVICE void run(index_t item) const {
    place at = walk.locate(item);
    const index_t phase = down.spread.take(at.y);
    at.y = (at.y * rows * down.spread.size()) + phase;
    if (at.c >= padded_channels || at.y >= down.outputs) return;
    tile sums{};
    if constexpr (is_code<Src>) {
      // This kernel centres its inputs and skips the padding, so the fold must not count.
      const quad<word> fold = load_quad(finish.table.fold + at.c);
      OPKILN_UNROLL
      for (quad<word>& each : sums) each = {{0 - fold[0], 0 - fold[1], 0 - fold[2], 0 - fold[3]}};
    }
    carried earlier{};
    for (index_t source = 0; source < group_inputs; ++source) {
      for (int part = 0; part < filter.parts; ++part) {
        add_layer(at, (source * filter.parts) + part, source, sums, earlier);
      }
    }
    if constexpr (!is_code<Src>) {
      OPKILN_UNROLL
      for (int i = 0; i < 4 * rows; ++i) sums[i / 4][i % 4] += earlier.totals[i / 4][i % 4];
    }
    const int count = lanes_left(down.spread.quotient(down.outputs - 1 - at.y) + 1);
    finish.store_column(sums, at, count, down.spread.size(), lanes_left(padded_channels - at.c));
  }

  static status start(const conv_call& call, const window_geometry& g) {
    const index_t phases = g.down.spread.size();
    const index_t strips =
        lesser(divide_up(g.down.outputs, rows * phases) * phases, g.down.outputs);
    const depthwise_gather job{{call, g}, {call.dst, strips}, reads_quads(call, g)};
    return launch_items<threads, resident>(job, job.walk.items(call.dst.size.n),
                                           call.workers.stream);
  }
};

}  // namespace opkiln::detail::OPKILN_GPU
