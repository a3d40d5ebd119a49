// The gradient of a depthwise filter, and that of a bias, whose input is all ones. A thread keeps
// some taps of one window column in registers while it walks over strips of rows.
#pragma once

#include <bit>

#include <ops/backend/gpu/conv/slices.hpp>
#include <ops/backend/gpu/depthwise/columns.hpp>
#include <ops/backend/gpu/long_sums.hpp>

namespace opkiln::detail::OPKILN_GPU {

// What is summed, whichever instance does it.
struct tap_sums {
  static constexpr int strip_rows = 8;
  tensor src;  // Absent for a bias.
  tensor gradient;
  window_axis down;
  window_axis across;
  index_t fan_out;
  bool flip;

  // From the shape alone, because the workspace depends on it.
  static index_t slices_for(const shape& output, const size2& window) {
    constexpr index_t enough_blocks = 2048;
    constexpr index_t least_pixels = 2048;
    const index_t blocks =
        divide_up(output.c, 16) * divide_up(window.h, 8) * divide_up(window.w, 8);
    return bounded(output.n * output.h * output.w / least_pixels, 1,
                   divide_up(enough_blocks, blocks));
  }
};

// `Lanes` is 4 where quads of channels are aligned, else 1. With one tap, any stride will do.
template <class Src, int Lanes, int Taps, int Stride>
struct sum_taps {
  static constexpr int threads = 256;
  // Single halves under three taps would spill in the registers that three blocks leave.
  static constexpr bool is_crowded = sizeof(Src) == 2 && Taps * Stride == 3;
  static constexpr int resident = Lanes == 1 && !is_crowded ? 3 : Taps * Stride <= 3 ? 2 : 1;
  static constexpr int rows = tap_sums::strip_rows;
  static constexpr int input_rows = ((rows - 1) * Stride) + Taps;
  static constexpr int pitch = threads + 1;
  using totals = float[Taps][Lanes];

  device_tensor<const Src> src;
  device_tensor<const Src> gradient;
  window_axis down;
  window_axis across;
  float* partial;
  index_t channels;
  // A block's threads: adjacent units of channels, then walkers over pixels, then window columns.
  tile_divider units;
  tile_divider walkers;
  int columns;
  // The tasks.
  divider column_chunks;
  divider row_chunks;
  divider channel_groups;
  // The strips, which the slices share out.
  divider width;
  divider strips_down;
  index_t strips;
  index_t slice_strips;
  int block_mask;  // A block of terms ends where a walker passes a multiple of this plus one.
  divider fan_out;
  bool flip;

  struct values {
    float lanes[Lanes];
  };
  OPKILN_DEVICE static values load(const Src* first) {
    if constexpr (Lanes == 4) {
      return same_bits_as<values>(widen(load_quad(first)));
    } else {
      return {{widen(*first)}};
    }
  }

  OPKILN_DEVICE void add_strip(const place& at, index_t x, index_t source, int first_tap,
                               totals& sums) const {
    const auto count = static_cast<int>(lesser(down.outputs - at.y, rows));
    const index_t top = (at.y * down.stride) + (index_t{first_tap} * down.dilation) - down.pad;
    values in[input_rows];
    index_t offset = source + src.pixel_offset(at.n, top, x);
    const index_t apart = Taps == 1 ? down.stride : 1;
    OPKILN_UNROLL
    for (int r = 0; r < input_rows; ++r, offset += apart * src.step.row) {
      if (Taps == 1 && src.data == nullptr) {
        OPKILN_UNROLL
        for (float& lane : in[r].lanes) lane = 1;
      } else {
        in[r] = is_inside(top + (r * apart), down.inputs) ? load(src.data + offset) : values{};
      }
    }
    const Src* const first = gradient.data + gradient.offset(at);
    values slopes[rows];
    OPKILN_UNROLL
    for (int out = 0; out < rows; ++out) {
      slopes[out] = out < count ? load(first + (out * gradient.step.row)) : values{};
    }
    OPKILN_UNROLL
    for (int out = 0; out < rows; ++out) {
      if (out >= count) continue;  // A zero would not cancel an infinite input.
      OPKILN_UNROLL
      for (int i = 0; i < Taps * Lanes; ++i) {
        sums[i / Lanes][i % Lanes] +=
            slopes[out].lanes[i % Lanes] * in[(out * Stride) + (i / Lanes)].lanes[i % Lanes];
      }
    }
  }

  // A thread's totals lie in shared memory, where they take no registers.
  OPKILN_DEVICE static float& own_total(int i) {
    return shared_at<float>(0)[(i * pitch) + thread_index()];
  }
  OPKILN_DEVICE static void end_block(totals& sums) {
    OPKILN_UNROLL
    for (int i = 0; i < Taps * Lanes; ++i) carry_block(own_total(i), sums[i / Lanes][i % Lanes]);
  }

  // Each result is the sum over its walkers, in their order.
  OPKILN_DEVICE void store_totals(const totals& sums, const place& first, index_t slice) const {
    const auto* const all = shared_at<float>(0);
    OPKILN_UNROLL
    for (int i = 0; i < Taps * Lanes; ++i) own_total(i) += sums[i / Lanes][i % Lanes];
    barrier();
    for (int item = thread_index(); item < Taps * Lanes * units.size() * columns; item += threads) {
      const int i = item % (Taps * Lanes);
      int column = item / (Taps * Lanes);
      const int unit = units.take(column);
      const index_t c = first.c + (unit * Lanes) + (i % Lanes);
      const index_t y = first.y + (i / Lanes);
      const index_t x = first.x + column;
      if (c >= channels || y >= down.taps || x >= across.taps) continue;
      const float* const own = all + (i * pitch) + (column * walkers.size() * units.size()) + unit;
      float total = 0;
      for (int walker = 0; walker < walkers.size(); ++walker) total += own[walker * units.size()];
      const index_t taps = index_t{down.taps} * across.taps;
      const index_t tap = (y * across.taps) + x;
      partial[(((slice * channels) + c) * taps) + (flip ? taps - 1 - tap : tap)] = total;
    }
  }

  OPKILN_DEVICE void run(index_t task) const {
    place first{};  // The block's first channel and tap.
    first.x = column_chunks.take(task) * columns;
    first.y = row_chunks.take(task) * Taps;
    first.c = channel_groups.take(task) * units.size() * Lanes;
    int column = thread_index();
    const index_t c = first.c + (units.take(column) * Lanes);
    const int walker = walkers.take(column);
    const bool works = c < channels && column < columns && first.x + column < across.taps;
    const index_t source = src.channel_offset(fan_out.quotient(c));
    const index_t reach = ((first.x + column) * across.dilation) - across.pad;
    const index_t last = works ? lesser((task + 1) * slice_strips, strips) : 0;
    totals sums{};
    OPKILN_UNROLL
    for (int i = 0; i < Taps * Lanes; ++i) own_total(i) = 0;
    OPKILN_ROLLED
    for (index_t each = (task * slice_strips) + walker; each < last; each += walkers.size()) {
      place at{each, c, 0, 0};
      at.x = width.take(at.n);
      at.y = strips_down.take(at.n) * rows;
      const index_t x = (at.x * across.stride) + reach;
      if (is_inside(x, across.inputs)) add_strip(at, x, source, static_cast<int>(first.y), sums);
      if ((static_cast<int>(each) & block_mask) < walkers.size()) end_block(sums);
    }
    store_totals(sums, first, task);
  }

  static status start(const tap_sums& what, index_t slices, const worker_set& workers) {
    const shape& size = what.gradient.size;
    const index_t units =
        even_share(divide_up(what.gradient.channel_run(), Lanes), Lanes == 4 ? 8 : 32);
    const index_t columns = even_share(what.across.taps, 8);
    const index_t walkers = threads / (units * columns);
    const auto block_strips = static_cast<unsigned>(walkers * terms_per_block / rows);
    const index_t strips = size.n * divide_up(size.h, rows) * size.w;
    const sum_taps job{what.src,
                       what.gradient,
                       what.down,
                       what.across,
                       reinterpret_cast<float*>(workers.shared),
                       size.c,
                       units,
                       walkers,
                       static_cast<int>(columns),
                       divide_up(what.across.taps, columns),
                       divide_up(what.down.taps, Taps),
                       divide_up(size.c, units * Lanes),
                       size.w,
                       divide_up(size.h, rows),
                       strips,
                       divide_up(strips, slices),
                       static_cast<int>(std::bit_floor(block_strips)) - 1,
                       what.fan_out,
                       what.flip};
    const index_t tasks =
        job.column_chunks.size() * job.row_chunks.size() * job.channel_groups.size();
    return launch(job, slices * tasks, workers.stream, Taps * Lanes * pitch * 4);
  }
};

template <class Src, int Taps, int Stride>
status start_tap_sums(const tap_sums& what, index_t slices, const worker_set& workers) {
  const bool quads = what.fan_out == 1 && aligned_channels(what.gradient, 4) == 4 &&
                     (what.src.data == nullptr || aligned_channels(what.src, 4) == 4);
  return quads ? sum_taps<Src, 4, Taps, Stride>::start(what, slices, workers)
               : sum_taps<Src, 1, Taps, Stride>::start(what, slices, workers);
}

template <class Src, class Dst>
status run_depthwise_filter_gradient(const filter_gradient_call& call) {
  const conv_spec& spec = *call.spec;
  const window_geometry g(spec);
  const tap_sums what{call.src, call.dst_gradient, g.down,
                      g.across, g.group_outputs,   spec.geometry.flip};
  const index_t slices = tap_sums::slices_for(spec.geometry.output, spec.geometry.window);
  auto* start = &start_tap_sums<Src, 1, 1>;
  if (g.down.taps > 1 && g.down.dilation == 1 && g.down.stride <= 2) {
    start = g.down.stride == 2 ? &start_tap_sums<Src, 3, 2>
            : g.down.taps <= 3 ? &start_tap_sums<Src, 3, 1>
                               : &start_tap_sums<Src, 8, 1>;
  }
  if (auto summed = start(what, slices, call.workers); !summed) return summed;
  return finish_slices<Dst>(call.workers, slices, spec.filter, call.filter, call.position);
}

}  // namespace opkiln::detail::OPKILN_GPU
