// Depthwise for NCHW and for large windows. A block stages a padded patch of some planes in shared
// memory. Each thread slides the window's rows along a strip of eight outputs, in registers.
#pragma once

#include <type_traits>

#include <ops/backend/gpu/depthwise/operands.hpp>
#include <ops/backend/gpu/depthwise/plane_tile.hpp>

namespace opkiln::detail::OPKILN_GPU {

template <class Src, class Dst, class Epilogue, int Stride>
struct depthwise_planes : depthwise_operands<Src, Dst, Epilogue> {
  using operands = depthwise_operands<Src, Dst, Epilogue>;
  using operands::src, operands::codes, operands::filter, operands::finish, operands::down,
      operands::across, operands::padded_channels, operands::fan_out;

  static constexpr int threads = 128;
  static constexpr int resident = 6;
  using sum = sum_of<Src>;
  using cell = std::conditional_t<is_code<Src>, code, float>;
  static constexpr int chunk_words = strip * sizeof(cell) / 4;
  // Eight cells, which load as wide vectors.
  struct alignas(sizeof(cell) == 4 ? 16 : 8) chunk {
    sum words[chunk_words];
  };
  // What a strip needs of an input row for one chunk of taps.
  using line = sum[(Stride + 1) * chunk_words];

  plane_tile tile;
  tile_walk input_walk;
  tile_walk output_walk;
  tile_divider window_cells;
  tile_divider window_rows;
  tile_divider parts;
  tile_divider strips;
  divider tiles_across;
  divider tiles_down;
  divider tiles_deep;
  bool loads_quads;
  bool stores_quads;

  OPKILN_DEVICE void stage(const tile_walk::position& at, const quad<Src>& in, int count) const {
    cell* const to = shared_at<cell>(0) +
                     (((at.plane * tile.input_rows) + at.row) * tile.input_pitch) + at.column;
    if constexpr (is_code<Src>) {
      const word padding = count == 4 ? 0 : codes.padding << (8 * count);
      *reinterpret_cast<word*>(to) = (same_bits_as<word>(in) | padding) ^ codes.flip;
    } else {
      stage_quad(to, widen(in));
    }
  }

  // NCHW in aligned quads, several loads at a time.
  OPKILN_DEVICE void stage_quads(const place& corner, const tile_region& inside) const {
    constexpr int together = 4;
    const index_t origin = src.offset(corner);
    OPKILN_ROLLED
    for (int first = thread_index(); first < input_walk.items; first += together * threads) {
      tile_walk::position at[together];
      quad<Src> in[together];
      OPKILN_UNROLL
      for (int i = 0; i < together; ++i) {
        at[i] = input_walk.locate_planar(first + (i * threads));
        in[i] = inside.has(at[i]) ? load_quad(src.data + (origin + at[i].planar_offset(src.step)))
                                  : quad<Src>{};
      }
      OPKILN_UNROLL
      for (int i = 0; i < together; ++i) {
        if (at[i].plane < tile.planes) stage(at[i], in[i], inside.has(at[i]) ? 4 : 0);
      }
    }
  }

  OPKILN_DEVICE void stage_inputs(const place& outputs) const {
    const place corner{outputs.n, outputs.c, (outputs.y * down.stride) - down.pad,
                       (outputs.x * Stride) - across.pad - tile.lead};
    const tile_region inside(corner, {0, finish.channels, down.inputs, across.inputs}, tile.planes);
    if (loads_quads) return stage_quads(corner, inside);
    OPKILN_ROLLED
    for (int item = thread_index(); item < input_walk.items; item += threads) {
      const tile_walk::position at = input_walk.locate(item);
      place from = at.from(corner);
      from.c = fan_out.quotient(from.c);
      const int count = inside.has(at) ? lanes_left(across.inputs - from.x) : 0;
      stage(at, count > 0 ? src.load(from, along::pixels, count) : quad<Src>{}, count);
    }
  }

  // In the order (plane, part, row, lead and taps), with zeros around the taps.
  OPKILN_DEVICE void stage_weights(index_t first_channel) const {
    const int items = tile.planes * parts.size() * down.taps * window_cells.size();
    OPKILN_ROLLED
    for (int item = thread_index(); item < items; item += threads) {
      int plane = item;
      const int column = window_cells.take(plane) - tile.lead;
      const int row = window_rows.take(plane);
      const int part = parts.take(plane);
      const index_t c = first_channel + plane;
      const bool inside = c < finish.channels && is_inside(column, across.taps);
      shared_at<cell>(tile.weights_at)[item] =
          static_cast<cell>(inside ? filter.weight_in(*filter.at(part, row, column, c), row) : 0);
    }
  }

  // Taps [first, last) of one chunk. Zero weights serve for integers, but would spread a NaN.
  OPKILN_DEVICE static void add_chunk(const line& in, const chunk& taps, int first, int last,
                                      sum (&sums)[strip]) {
    OPKILN_UNROLL
    for (int t = 0; t < strip; t += is_code<Src> ? 4 : 1) {
      if (t >= last || (!is_code<Src> && t < first)) continue;
      OPKILN_UNROLL
      for (int out = 0; out < strip; ++out) {
        if constexpr (is_code<Src>) {
          sums[out] = dot_bytes(bytes_from(in, (out * Stride) + t), taps.words[t / 4], sums[out]);
        } else {
          sums[out] += in[(out * Stride) + t] * taps.words[t];
        }
      }
    }
  }

  // Moves the line on by one chunk.
  OPKILN_DEVICE static void shift_in(line& in, const chunk& stored) {
    const chunk next = stored;
    OPKILN_UNROLL
    for (int i = 0; i < Stride * chunk_words; ++i) in[i] = in[i + chunk_words];
    OPKILN_UNROLL
    for (int i = 0; i < chunk_words; ++i) in[(Stride * chunk_words) + i] = next.words[i];
  }

  // `Taps` is a common width with its usual padding, or 0 for any.
  template <int Taps>
  OPKILN_DEVICE void add_row(const chunk* inputs, const chunk* weights, sum (&sums)[strip]) const {
    constexpr int usual_lead = 4 - (Taps / 2);
    line in{};
    OPKILN_UNROLL
    for (int i = 0; i < Stride; ++i) shift_in(in, inputs[i]);
    OPKILN_ROLLED
    for (int i = 0; i < (Taps == 0 ? tile.chunks : 1); ++i) {
      shift_in(in, inputs[Stride + i]);
      const chunk taps = weights[i];
      const int first = Taps == 0 ? tile.lead - (i * strip) : usual_lead;
      const int last = first + (Taps == 0 ? across.taps : Taps);
      if (first <= 0 && last >= strip) {
        add_chunk(in, taps, 0, strip, sums);  // Without a branch for each tap.
      } else {
        add_chunk(in, taps, first, last, sums);
      }
    }
  }

  // Neighbouring threads take neighbouring rows.
  template <int Taps>
  OPKILN_DEVICE void multiply() const {
    OPKILN_ROLLED
    for (int item = thread_index(); item < tile.planes * tile.rows * strips.size();
         item += threads) {
      int plane = item;
      const int row = output_walk.rows.take(plane);
      const int column = strip * strips.take(plane);
      const cell* const corner =
          shared_at<cell>(0) +
          (((plane * tile.input_rows) + (row * down.stride)) * tile.input_pitch) +
          (column * Stride);
      const chunk* weights =
          shared_at<chunk>(tile.weights_at) + (plane * parts.size() * down.taps * tile.chunks);
      sum sums[strip]{};
      for (int part = 0; part < (is_code<Src> ? parts.size() : 1); ++part) {
        OPKILN_ROLLED
        for (int tap = 0; tap < down.taps; ++tap, weights += tile.chunks) {
          add_row<Taps>(
              reinterpret_cast<const chunk*>(corner + (tap * down.dilation * tile.input_pitch)),
              weights, sums);
        }
      }
      sum* const to = sums_at(plane, row, column);
      stage_quad(to, {{sums[0], sums[1], sums[2], sums[3]}});
      stage_quad(to + 4, {{sums[4], sums[5], sums[6], sums[7]}});
    }
  }

  [[nodiscard]] OPKILN_DEVICE sum* sums_at(int plane, int row, int column) const {
    return shared_at<sum>(tile.sums_at) + (((plane * tile.rows) + row) * tile.sum_pitch()) + column;
  }

  OPKILN_DEVICE void store_outputs(const place& corner) const {
    const tile_region inside(corner, {0, padded_channels, down.outputs, across.outputs},
                             tile.planes);
    if (stores_quads) {
      Dst* const origin = finish.dst.data + finish.dst.offset(corner);
      OPKILN_ROLLED
      for (int item = thread_index(); item < output_walk.items; item += threads) {
        const tile_walk::position at = output_walk.locate_planar(item);
        if (!inside.has(at)) continue;
        store_quad(origin + at.planar_offset(finish.dst.step),
                   finish.simply(staged_quad(sums_at(at.plane, at.row, at.column)),
                                 finish.constants_of(corner.c + at.plane)));
      }
      return;
    }
    OPKILN_ROLLED
    for (int item = thread_index(); item < output_walk.items; item += threads) {
      const tile_walk::position at = output_walk.locate(item);
      if (!inside.has(at)) continue;
      finish.store(staged_quad(sums_at(at.plane, at.row, at.column)), at.from(corner),
                   along::pixels, lanes_left(across.outputs - corner.x - at.column));
    }
  }

  OPKILN_DEVICE void run(index_t task) const {
    const index_t x = tiles_across.take(task) * tile.columns;
    const index_t c = tiles_deep.take(task) * tile.planes;
    const index_t y = tiles_down.take(task) * tile.rows;
    const place corner{task, c, y, x};
    stage_inputs(corner);
    stage_weights(corner.c);
    barrier();
    const int usual = tile.lead == 4 - (across.taps / 2) ? across.taps : 0;
    if (usual == 3) {
      multiply<3>();
    } else if (usual == 5) {
      multiply<5>();
    } else if (usual == 7) {
      multiply<7>();
    } else {
      multiply<0>();
    }
    barrier();
    store_outputs(corner);
  }

  static status start(const conv_call& call, const window_geometry& g, const plane_tile& tile) {
    const operands all(call, g);
    const auto has_quads = [](const tensor& each) { return aligned_pixels(each, 4) == 4; };
    const depthwise_planes job{all,
                               tile,
                               {call.src, tile.planes, tile.input_rows, tile.input_length},
                               {call.dst, tile.planes, tile.rows, tile.columns},
                               tile.chunks * strip,
                               g.down.taps,
                               all.filter.parts,
                               tile.columns / strip,
                               divide_up(g.across.outputs, tile.columns),
                               divide_up(g.down.outputs, tile.rows),
                               divide_up(call.dst.padded_channels(), tile.planes),
                               g.group_outputs == 1 && has_quads(call.src),
                               all.finish.is_simple && has_quads(call.dst)};
    const index_t tiles = job.tiles_across.size() * job.tiles_down.size() * job.tiles_deep.size();
    return launch(job, call.dst.size.n * tiles, call.workers.stream, tile.bytes);
  }
};

// All but the stride across, which picks the instance, and the room for a tile.
inline bool suits_planes(const window_geometry& g) {
  constexpr int most = 1024;  // It keeps the arithmetic of a tile's size in range.
  return g.group_inputs == 1 && g.across.dilation == 1 && g.down.spread.size() == 1 &&
         g.across.spread.size() == 1 && g.across.stride <= 2 && g.down.stride <= 4 &&
         g.down.dilation <= 4 && g.down.taps <= most && g.across.taps <= most;
}

}  // namespace opkiln::detail::OPKILN_GPU
