// Depthwise for common windows where channels are adjacent. A thread's register tile is a column of
// outputs by some quads of channels. The window's height is unrolled, so that each input is loaded
// once per window column; neighbouring threads find each other's inputs in the first-level cache.
#pragma once

#include <ops/backend/gpu/depthwise/operands.hpp>
#include <ops/backend/gpu/quad_walk.hpp>

namespace opkiln::detail::OPKILN_GPU {

// Which of `count` rows from `top` lie in the image, as bits.
OPKILN_DEVICE word rows_inside(index_t top, int count, index_t height) {
  const auto below = [&](index_t row) { return (1U << bounded(row - top, 0, count)) - 1; };
  return below(height) & ~below(0);
}

// `Quads` is 1, or as many as fill 16 bytes of both tensors.
template <class Src, class Dst, class Epilogue, int Taps, int Stride, int Quads>
struct depthwise_columns : depthwise_operands<Src, Dst, Epilogue> {
  using operands = depthwise_operands<Src, Dst, Epilogue>;
  using operands::src, operands::codes, operands::filter, operands::finish, operands::down,
      operands::across, operands::padded_channels;

  static constexpr int threads = 128;
  static constexpr int resident = Taps == 3 && Quads == 1 ? 4 : 3;
  static constexpr int rows = Quads == 1 ? 8 / Stride : 8 / Quads;
  static constexpr int input_rows = ((rows - 1) * Stride) + Taps;
  using sum = sum_of<Src>;
  using tile = quad<sum>[Quads][rows];
  static constexpr bool can_store_vectors = 4 * Quads == per_vector<Dst>;

  quad_walk walk;
  bool stores_quads;
  bool stores_vectors;

  OPKILN_DEVICE void add_floats(index_t offset, word present, const float* weights,
                                tile& sums) const {
    using inputs = lanes<Src, 4 * Quads>;
    lanes<float, 4 * Quads> taps[Taps];
    OPKILN_UNROLL
    for (int t = 0; t < Taps; ++t)
      taps[t] = load_whole<lanes<float, 4 * Quads>>(weights + (t * filter.channels));
    OPKILN_UNROLL
    for (int r = 0; r < input_rows; ++r, offset += src.step.row) {
      const inputs in = (present >> r) % 2 != 0 ? load_whole<inputs>(src.data + offset) : inputs{};
      OPKILN_UNROLL
      for (int i = 0; i < 4 * Quads; ++i) {
        const float value = widen(in[i]);
        OPKILN_UNROLL
        for (int out = 0; out < rows; ++out) {
          const int t = r - (out * Stride);
          if (t >= 0 && t < Taps) sums[i / 4][out][i % 4] += value * taps[t][i];
        }
      }
    }
  }

  // Transposed, a word holds four rows of one channel, and one dot product does four taps.
  OPKILN_DEVICE void add_codes(index_t offset, word present, const word* weights,
                               tile& sums) const {
    constexpr int groups = divide_up(input_rows, 4);
    lanes<word, Quads> pixels[4 * groups];
    OPKILN_UNROLL
    for (int r = 0; r < 4 * groups; ++r, offset += src.step.row) {
      OPKILN_UNROLL
      for (word& each : pixels[r].each) each = codes.padding;
      if (r < input_rows && (present >> r) % 2 != 0)
        pixels[r] = load_whole<lanes<word, Quads>>(src.data + offset);
    }
    OPKILN_UNROLL
    for (int q = 0; q < Quads; ++q) {
      word lines[4][groups];
      OPKILN_UNROLL
      for (int group = 0; group < groups; ++group) {
        quad<word> four;
        OPKILN_UNROLL
        for (int i = 0; i < 4; ++i) four[i] = pixels[(4 * group) + i][q] ^ codes.flip;
        four = transpose_bytes(four);
        OPKILN_UNROLL
        for (int i = 0; i < 4; ++i) lines[i][group] = four[i];
      }
      OPKILN_UNROLL
      for (int t = 0; t < Taps; t += 4) {
        const quad<word> taps = load_quad(weights + (t / 4 * filter.channels) + (4 * q));
        OPKILN_UNROLL
        for (int i = 0; i < 4 * rows; ++i) {
          word& total = sums[q][i / 4][i % 4];
          total = dot_bytes(bytes_from(lines[i % 4], (i / 4 * Stride) + t), taps[i % 4], total);
        }
      }
    }
  }

  // The sums move up through their registers, as in `store_column`.
  OPKILN_DEVICE void store_vectors(tile& sums, const place& at, int count) const {
    typename finisher<Src, Dst, Epilogue>::constants own[Quads];
    OPKILN_UNROLL
    for (int q = 0; q < Quads; ++q) own[q] = finish.constants_of_quad(at.c + (4 * q));
    index_t offset = finish.dst.offset(at);
    OPKILN_ROLLED
    for (int out = 0; out < count; ++out, offset += finish.dst.step.row) {
      quad<sum> row[Quads];
      OPKILN_UNROLL
      for (int q = 0; q < Quads; ++q) {
        row[q] = sums[q][0];
        OPKILN_UNROLL
        for (int i = 0; i + 1 < rows; ++i) sums[q][i] = sums[q][i + 1];
      }
      finish.store_vector(row, own, offset);
    }
  }

  OPKILN_DEVICE void store_quads(quad<sum> (&sums)[rows], const place& at, int count) const {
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

  OPKILN_DEVICE void store(tile& sums, const place& at) const {
    const auto count = static_cast<int>(lesser(down.outputs - at.y, rows));
    if constexpr (Quads > 1) {
      store_vectors(sums, at, count);
    } else {
      if constexpr (can_store_vectors) {
        if (stores_vectors && !stores_quads) return store_vectors(sums, at, count);
      }
      store_quads(sums[0], at, count);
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
                                {call.dst, divide_up(g.down.outputs, rows), 4 * Quads},
                                all.finish.is_simple && aligned_channels(call.dst, 4) == 4,
                                all.finish.takes_vectors(call, aligned_channels)};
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
