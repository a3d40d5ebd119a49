// Depthwise for common windows where channels are adjacent. A thread's register tile is a column of
// outputs by four channels. The window's height is unrolled, so that each input is loaded once per
// window column; neighbouring threads find each other's inputs in the first-level cache.
#pragma once

#include <ops/backend/gpu/depthwise/operands.hpp>

namespace opkiln::detail::OPKILN_GPU {

// The order in which threads cover a tensor: some adjacent quads of channels, then a row, then the
// other channels, then strips of rows.
struct quad_walk {
  divider adjacent;
  divider width;
  divider runs;
  divider strips;

  quad_walk(const tensor& viewed, index_t strip_count) : width(viewed.size.w), strips(strip_count) {
    // About 256 bytes of a pixel: more would leave a block too few pixels to share their inputs.
    const index_t quads = even_share(divide_up(viewed.channel_run(), 4), 512 / viewed.bits);
    adjacent = quads;
    runs = divide_up(viewed.padded_channels(), 4 * quads);
  }

  [[nodiscard]] index_t items(index_t batch) const {
    return batch * strips.size() * runs.size() * width.size() * adjacent.size();
  }
  // Its `y` counts strips. Its `c` may be past the last channel.
  [[nodiscard]] OPKILN_DEVICE place locate(index_t item) const {
    const index_t within = adjacent.take(item);
    const index_t x = width.take(item);
    const index_t run = runs.take(item);
    const index_t strip = strips.take(item);
    return {item, 4 * ((run * adjacent.size()) + within), strip, x};
  }
};

// Which of `count` rows from `top` lie in the image, as bits.
OPKILN_DEVICE word rows_inside(index_t top, int count, index_t height) {
  const auto below = [&](index_t row) { return (1U << bounded(row - top, 0, count)) - 1; };
  return below(height) & ~below(0);
}

template <class Src, class Dst, int Taps, int Stride>
struct depthwise_columns : depthwise_operands<Src, Dst> {
  using operands = depthwise_operands<Src, Dst>;
  using operands::src, operands::codes, operands::filter, operands::finish, operands::down,
      operands::across, operands::padded_channels;

  static constexpr int threads = 128;
  static constexpr int resident = Taps == 3 ? 4 : 3;
  static constexpr int rows = 8 / Stride;
  static constexpr int input_rows = ((rows - 1) * Stride) + Taps;
  using sum = sum_of<Src>;
  using tile = quad<sum>[rows];

  quad_walk walk;
  bool stores_quads;

  OPKILN_DEVICE void add_floats(index_t offset, word present, const float* weights,
                                tile& sums) const {
    quad<float> taps[Taps];
    OPKILN_UNROLL
    for (int t = 0; t < Taps; ++t) taps[t] = load_quad(weights + (t * filter.channels));
    OPKILN_UNROLL
    for (int r = 0; r < input_rows; ++r, offset += src.step.row) {
      const quad<float> in =
          widen((present >> r) % 2 != 0 ? load_quad(src.data + offset) : quad<Src>{});
      OPKILN_UNROLL
      for (int out = 0; out < rows; ++out) {
        const int t = r - (out * Stride);
        if (t < 0 || t >= Taps) continue;
        OPKILN_UNROLL
        for (int i = 0; i < 4; ++i) sums[out][i] += in[i] * taps[t][i];
      }
    }
  }

  // Transposed, a word holds four rows of one channel, and one dot product does four taps.
  OPKILN_DEVICE void add_codes(index_t offset, word present, const word* weights,
                               tile& sums) const {
    constexpr int groups = divide_up(input_rows, 4);
    word lines[4][groups];
    OPKILN_UNROLL
    for (int group = 0; group < groups; ++group) {
      quad<word> pixels;
      OPKILN_UNROLL
      for (int i = 0; i < 4; ++i, offset += src.step.row) {
        const int r = (4 * group) + i;
        const bool inside = r < input_rows && (present >> r) % 2 != 0;
        pixels[i] = (inside ? load_unit<word>(src.data + offset) : codes.padding) ^ codes.flip;
      }
      const quad<word> channels = transpose_bytes(pixels);
      OPKILN_UNROLL
      for (int i = 0; i < 4; ++i) lines[i][group] = channels[i];
    }
    OPKILN_UNROLL
    for (int t = 0; t < Taps; t += 4) {
      const quad<word> taps = load_quad(weights + (t / 4 * filter.channels));
      OPKILN_UNROLL
      for (int out = 0; out < rows; ++out) {
        OPKILN_UNROLL
        for (int i = 0; i < 4; ++i) {
          sums[out][i] = dot_bytes(bytes_from(lines[i], (out * Stride) + t), taps[i], sums[out][i]);
        }
      }
    }
  }

  OPKILN_DEVICE void store(tile& sums, const place& at) const {
    const auto count = static_cast<int>(lesser(down.outputs - at.y, rows));
    if (!stores_quads || at.c + 4 > finish.channels)
      return finish.store_column(sums, at, count, 1, 4);
    const auto own = finish.constants_of_quad(at.c);
    index_t offset = finish.dst.offset(at);
    OPKILN_UNROLL
    for (int out = 0; out < rows; ++out, offset += finish.dst.step.row) {
      const quad<Dst> done = finish.simply(sums[out], own);
      if (out < count) store_quad(finish.dst.data + offset, done);
    }
  }

  OPKILN_DEVICE void run(index_t item) const {
    place at = walk.locate(item);
    if (at.c >= padded_channels) return;
    at.y *= rows;
    const index_t top = (at.y * Stride) - down.pad;
    const index_t left = (at.x * across.stride) - across.pad;
    const word inside = rows_inside(top, input_rows, down.inputs);
    const index_t corner = src.offset({at.n, at.c, top, 0});
    tile sums{};
    for (int part = 0; part < (is_code<Src> ? filter.parts : 1); ++part) {
      index_t x = left;
      OPKILN_ROLLED
      for (int column = 0; column < across.taps; ++column, x += across.dilation) {
        const word present = is_inside(x, across.inputs) ? inside : 0;
        const sum* const weights = filter.at(part, 0, column, at.c);
        if constexpr (is_code<Src>) {
          add_codes(corner + (x * src.step.pixel), present, weights, sums);
        } else {
          add_floats(corner + (x * src.step.pixel), present, weights, sums);
        }
      }
    }
    store(sums, at);
  }

  static status start(const conv_call& call, const window_geometry& g) {
    const operands all(call, g);
    const depthwise_columns job{all,
                                {call.dst, divide_up(g.down.outputs, rows)},
                                all.finish.is_simple && aligned_channels(call.dst, 4) == 4};
    return launch_items<threads, resident>(job, job.walk.items(call.dst.size.n),
                                           call.workers.stream);
  }
};

// Each quad of outputs reads one aligned quad of inputs.
inline bool reads_quads(const conv_call& call, const window_geometry& g) {
  return g.group_inputs * g.group_outputs == 1 && aligned_channels(call.src, 4) == 4;
}

// All but the window's height and the stride down, which pick the instance.
inline bool suits_columns(const conv_call& call, const window_geometry& g) {
  return reads_quads(call, g) && g.down.dilation == 1 && g.down.spread.size() == 1 &&
         g.across.spread.size() == 1;
}

}  // namespace opkiln::detail::OPKILN_GPU
