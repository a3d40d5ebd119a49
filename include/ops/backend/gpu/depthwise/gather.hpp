// Depthwise for any geometry: dilation, multipliers, strided data gradients and huge windows. A
// thread's tile is four rows by four channels. The rows are so far apart that the same taps reach
// them all, and mostly that each meets the input which the row below met one tap earlier. The
// inputs then slide through registers, and a tap loads only one.
#pragma once

#include <ops/backend/gpu/depthwise/columns.hpp>
#include <ops/backend/gpu/long_sums.hpp>

namespace opkiln::detail::OPKILN_GPU {

template <class Src, class Dst, class Epilogue>
struct depthwise_gather : depthwise_operands<Src, Dst, Epilogue> {
  using operands = depthwise_operands<Src, Dst, Epilogue>;
  using operands::src, operands::codes, operands::filter, operands::finish, operands::down,
      operands::across, operands::padded_channels, operands::fan_out, operands::group_inputs;

  static constexpr int threads = 128;
  static constexpr int resident = 4;
  static constexpr int rows = 4;
  using sum = sum_of<Src>;
  using tile = quad<sum>[rows];

  // What finished blocks of floats have added up to. Integers need none.
  struct carried {
    quad<float> totals[rows];
    int terms_in_block;
  };

  quad_walk walk;
  divider apart;         // From one row of the tile to the next,
  index_t inputs_apart;  // and between the inputs that one tap gives them.
  bool slides;
  bool loads_quads;

  OPKILN_DEVICE void load_tap(const index_t (&channels)[4], index_t offset, index_t y,
                              bool has_earlier, quad<Src> (&inputs)[rows]) const {
    OPKILN_UNROLL
    for (int out = 0; out < rows; ++out, y += inputs_apart) {
      if (has_earlier && out + 1 < rows) {
        inputs[out] = inputs[(out + 1) % rows];
      } else if (is_inside(y, down.inputs)) {
        const Src* const pixel = src.data + offset + (y * src.step.row);
        inputs[out] = loads_quads ? load_quad(pixel + channels[0])
                                  : quad<Src>{{pixel[channels[0]], pixel[channels[1]],
                                               pixel[channels[2]], pixel[channels[3]]}};
      }
    }
  }

  OPKILN_DEVICE void add_tap(const quad<Src> (&inputs)[rows], index_t y, const quad<sum>& weights,
                             int row, tile& sums) const {
    OPKILN_UNROLL
    for (int out = 0; out < rows; ++out, y += inputs_apart) {
      if (!is_inside(y, down.inputs)) continue;
      const quad<Src>& in = inputs[out];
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
      quad<Src> inputs[rows]{};
      bool has_earlier = false;
      OPKILN_ROLLED
      for (int row = 0; row < down.taps; ++row) {
        index_t y = 0;
        if (!down.meets(at.y, row, y)) continue;
        load_tap(channels, src.pixel_offset(at.n, 0, x), y, has_earlier, inputs);
        has_earlier = slides;
        add_tap(inputs, y, load_quad(filter.at(layer, row, column, at.c)), row, sums);
        if constexpr (!is_code<Src>) count_term(sums, earlier);
      }
    }
  }

  OPKILN_DEVICE void run(index_t item) const {
    place at = walk.locate(item);
    const index_t phase = apart.take(at.y);
    at.y = (at.y * rows * apart.size()) + phase;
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
    const int count = lanes_left(apart.quotient(down.outputs - 1 - at.y) + 1);
    finish.store_column(sums, at, count, apart.size(), lanes_left(padded_channels - at.c));
  }

  static status start(const conv_call& call, const window_geometry& g) {
    const index_t spread = g.down.spread.size();
    // Between the inputs of two taps that reach one output.
    const index_t taps_apart = g.down.dilation / common_divisor(spread, g.down.dilation);
    const bool slides = taps_apart % g.down.stride == 0;
    const index_t inputs_apart = slides ? taps_apart : g.down.stride;
    const index_t phases = inputs_apart / g.down.stride * spread;
    const index_t strips =
        lesser(divide_up(g.down.outputs, rows * phases) * phases, g.down.outputs);
    const depthwise_gather job{{call, g}, {call.dst, strips},  phases, inputs_apart,
                               slides,    reads_quads(call, g)};
    return launch_items<threads, resident>(job, job.walk.items(call.dst.size.n),
                                           call.workers.stream);
  }
};

}  // namespace opkiln::detail::OPKILN_GPU
