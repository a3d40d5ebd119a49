// The firmware kernels that slide a window: they go through the pixels in order, two at a time,
// and leave all arithmetic to an instruction set's `Tiles`.
#pragma once

#include <cstddef>
#include <cstdint>

#include <ops/backend/cpu/firmware/layer.hpp>
#include <ops/backend/cpu/mcu/finish.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::firmware {

// For what the tiles' own requantization does not take, one sum at a time.
template <class Tiles, bool InFloats>
void finish_each(const pair_results& to, index_t first, index_t count) {
  for (index_t i = 2 * count; i-- > 0;) {
    const std::int32_t sum = to.sums[Tiles::place_of_sum(i / 2, i % 2)];
    const index_t entry = (first & to.output_mask) + (i / 2);
    const std::int32_t multiplier = to.multipliers[entry];
    code* const result = to.pixels[i % 2] + first + (i / 2);
    std::int32_t steps = 0;
    if constexpr (InFloats) {
      const layer& own = *to.call->layer;
      const std::uintptr_t residual =
          reinterpret_cast<std::uintptr_t>(result) + to.call->to_residual;
      steps = mcu::requantize_in_floats(
          own.in_floats->codes, own.in_floats->activation, sum, bits_as<float>(multiplier),
          // NOLINTNEXTLINE(performance-no-int-to-ptr): the residual is another array.
          to.call->to_residual == 0 ? nullptr : reinterpret_cast<const code*>(residual));
    } else {
      steps = static_cast<std::int32_t>(
          bounded(tflite_multiplier(multiplier, to.shifts[entry]).times(sum), to.lowest - to.zero,
                  to.highest - to.zero));
    }
    *result = static_cast<code>(steps + to.zero);
  }
}

// Gives the windows of one output pixel after the other.
class window_cursor {
 public:
  [[gnu::noinline]] window_cursor(const layer_call& call, index_t tile_channels)
      : steps{call.layer->down.dilation * call.layer->src_row(),
              call.layer->across.dilation * call.layer->src_pixel, call.layer->across.taps,
              tile_channels * (4 + call.layer->terms), call.layer->src_zero},
        stride_bytes_(call.layer->across.stride * call.layer->src_pixel),
        call_(call),
        y_(call.rows.first) {}

  [[gnu::always_inline]] const inner_window& next() {
    if (--alike_ < 0) {
      clip();
    } else {
      window_.first += stride_bytes_;
    }
    return window_;
  }

  window_steps steps;

 private:
  // At an edge, and at the first window past one. It counts those that are only moved.
  [[gnu::noinline]] void clip() {
    const layer& own = *call_.layer;
    const sliding_axis& across = own.across;
    if (x_ == 0) {
      const index_t top = own.down.origin_of(y_++);
      rows_ = own.down.taps_inside(top);
      row_ = call_.src + ((top - call_.src_top) * own.src_row()) + (rows_.first * steps.row);
    }
    const index_t left = across.origin_of(x_);
    const interval columns = across.taps_inside(left);
    window_ = {row_ + (left * own.src_pixel) + (columns.first * steps.column),
               columns.size() == 0 ? 0 : rows_.size(), columns.size(),
               (rows_.first * across.taps) + columns.first};
    const bool is_clear = columns.size() == across.taps;
    alike_ = is_clear ? (across.inputs - across.reach() - left) / across.stride : 0;
    x_ += alike_ + 1;
    if (x_ == across.outputs) x_ = 0;
  }

  inner_window window_{};
  index_t alike_ = 0;
  index_t stride_bytes_;
  const layer_call& call_;
  index_t y_;
  index_t x_ = 0;
  interval rows_{};
  const code* row_ = nullptr;
};

// One group's window as a long pixel, with the zero point on its padding. What follows it in the
// last run meets weights of zero.
template <class Tiles>
[[gnu::noinline]] void gather_any_window(const layer& own, const window_steps& steps,
                                         const inner_window& window, index_t first_input,
                                         code* to) {
  const index_t inputs = own.inputs;
  Tiles::fill(to, own.src_zero, own.terms);
  const bool taps_adjoin = steps.column == inputs;
  const byte_rows rows{window.rows, taps_adjoin ? window.columns * inputs : inputs, steps.row,
                       steps.row_taps * inputs};
  const code* from = window.first + first_input;
  to += window.first_tap * inputs;
  for (index_t left = taps_adjoin ? 1 : window.columns; left > 0; --left) {
    Tiles::copy(to, from, rows);
    from += steps.column;
    to += inputs;
  }
}

// Most windows are whole, and each of their rows is one run of bytes.
template <class Tiles>
class window_gatherer {
 public:
  window_gatherer(const layer& own, const window_steps& steps)
      : layer_(own),
        steps_(steps),
        whole_{own.down.taps, steps.row_taps * own.inputs, steps.row, steps.row_taps * own.inputs},
        whole_taps_(steps.column == own.inputs ? index_t{own.down.taps} * own.across.taps : -1) {}

  [[gnu::always_inline]] void operator()(const inner_window& window, index_t first_input,
                                         code* to) const {
    if (window.rows * window.columns == whole_taps_) return Tiles::copy(to, window.first, whole_);
    gather_any_window<Tiles>(layer_, steps_, window, first_input, to);
  }

 private:
  const layer& layer_;
  const window_steps& steps_;
  byte_rows whole_;
  index_t whole_taps_;
};

[[gnu::always_inline]] inline index_t pixels_of(const layer_call& call) {
  return call.rows.size() * call.layer->across.outputs;
}

// Moves on to the next pair, of which so many pixels are `left`.
[[gnu::always_inline]] inline void take_pair(pair_results& to, code*& next, index_t step,
                                             index_t left) {
  to.pixels[0] = next;
  to.pixels[1] = left > 1 ? next + step : next;
  next = to.pixels[1] + step;
}

// All outputs of one group. Gives the weights of the next.
template <class Tiles, int Runs>
[[gnu::always_inline]] inline const std::byte* multiply_group(const code* (&pixels)[2],
                                                              const std::byte* weights,
                                                              const pair_results& to,
                                                              index_t first_output, index_t left) {
  Tiles::stage(pixels, to.terms, reinterpret_cast<std::byte*>(to.sums) + sums_bytes);
  do {
    const index_t count = lesser(left, chunk_outputs);
    weights = Tiles::template multiply_pair<Runs>(weights, pixels, to, count);
    to.finish(to, first_output, count);
    first_output += count;
    left -= count;
  } while (left > 0);
  return weights;
}

// Gathered windows end the scratch, after the room for widened ones.
template <bool Widens>
code* gathered_in(const layer_call& call) {
  return reinterpret_cast<code*>(call.scratch) + sums_bytes + (Widens ? 4 * call.layer->terms : 0);
}

template <class Tiles, int Runs>
void run_pointwise(const layer_call& call) {
  const layer& own = *call.layer;
  pair_results to(call);
  const code* next = call.src + ((call.rows.first - call.src_top) * own.src_row());
  code* out = call.dst;
  for (index_t left = pixels_of(call); left > 0; left -= 2) {
    const index_t apart = left > 1 ? own.src_pixel : 0;
    const code* pixels[]{next, next + apart};
    next += apart + own.src_pixel;
    if (own.inputs != own.terms) {  // The last run would read past a pixel.
      code* const gathered = gathered_in<Tiles::widens_inputs>(call);
      Tiles::copy(gathered, pixels[0], {2, own.inputs, apart, own.terms});
      pixels[0] = gathered;
      pixels[1] = gathered + own.terms;
    }
    take_pair(to, out, own.dst_pixel, left);
    multiply_group<Tiles, Runs>(pixels, call.packed + own.tiles_offset, to, 0, own.outputs);
  }
}

template <class Tiles, int Runs>
void run_windows(const layer_call& call) {
  const layer& own = *call.layer;
  pair_results to(call);
  window_cursor cursor(call, 0);
  const window_gatherer<Tiles> gather(own, cursor.steps);
  code* const gathered = gathered_in<Tiles::widens_inputs>(call);
  code* out = call.dst;
  for (index_t left = pixels_of(call); left > 0; left -= 2) {
    const inner_window first = cursor.next();
    const inner_window& second = left > 1 ? cursor.next() : first;
    take_pair(to, out, own.dst_pixel, left);
    const std::byte* weights = call.packed + own.tiles_offset;
    index_t group = 0;
    do {
      const code* pixels[]{gathered, gathered + to.terms};
      gather(first, group * own.inputs, gathered);
      gather(second, group * own.inputs, gathered + to.terms);
      weights = multiply_group<Tiles, Runs>(pixels, weights, to, group * own.outputs, own.outputs);
    } while (++group < own.groups);
  }
}

template <class Tiles, int Runs, bool Gathers>
void run_one_pixel(const layer_call& call) {
  const layer& own = *call.layer;
  pair_results to(call);
  to.pixels[0] = to.pixels[1] = call.dst;
  const std::byte* weights = call.packed + own.tiles_offset;
  for (index_t group = 0; group < own.groups; ++group) {
    const code* pixel = call.src + (group * own.inputs);
    if constexpr (Gathers) {
      window_cursor cursor(call, 0);
      code* const gathered = gathered_in<false>(call);
      gather_any_window<Tiles>(own, cursor.steps, cursor.next(), group * own.inputs, gathered);
      pixel = gathered;
    }
    for (index_t first = 0; first < own.outputs; first += chunk_outputs) {
      const index_t count = lesser(own.outputs - first, chunk_outputs);
      weights = Tiles::template multiply_pixel<Runs>(weights, pixel, to, count);
      to.finish(to, (group * own.outputs) + first, count);
    }
  }
}

// Windows with all their `Columns`, or with one fewer, take an unrolled tile, unless that is 0.
template <class Tiles, int Columns>
[[gnu::always_inline]] inline void sum_window(const window_steps& steps, const inner_window& window,
                                              const depthwise_chunk& chunk, index_t pixel) {
  std::int32_t* const sums = chunk.sums + Tiles::place_of_sum(0, pixel);
  if constexpr (Columns > 0) {
    if (window.columns == Columns)
      return Tiles::template sum_windows<Columns>(steps, window, chunk, sums);
    if (Tiles::has_vectors && window.columns == Columns - 1)
      return Tiles::template sum_windows<Tiles::has_vectors ? Columns - 1 : 0>(steps, window, chunk,
                                                                               sums);
  }
  Tiles::template sum_windows<0>(steps, window, chunk, sums);
}

template <class Tiles, int Columns>
void run_depthwise(const layer_call& call) {
  constexpr index_t width = Tiles::depthwise_channels;
  const layer& own = *call.layer;
  pair_results to(call);
  window_cursor cursor(call, width);
  const index_t channels = own.outputs;
  const index_t whole = channels & -width;
  depthwise_chunk chunk{.sums = to.sums};
  code* out = call.dst;
  for (index_t left = pixels_of(call); left > 0; left -= 2) {
    const inner_window first = cursor.next();
    const inner_window& second = left > 1 ? cursor.next() : first;
    take_pair(to, out, own.dst_pixel, left);
    chunk.tile = call.packed + own.tiles_offset;
    index_t next = 0;
    do {
      // The last tile overlaps the one before.
      chunk.first = next < whole ? next : channels - width;
      chunk.count = next < whole ? lesser(whole - next, chunk_outputs) : width;
      sum_window<Tiles, Columns>(cursor.steps, first, chunk, 0);
      sum_window<Tiles, Columns>(cursor.steps, second, chunk, 1);
      to.finish(to, chunk.first, chunk.count);
      chunk.tile += chunk.count * (4 + to.terms);
      next = chunk.first + chunk.count;
    } while (next < channels);
  }
}

template <class Tiles>
void run_maximum(const layer_call& call) {
  const layer& own = *call.layer;
  window_cursor cursor(call, 0);
  code* out = call.dst;
  for (index_t left = pixels_of(call); left > 0; --left, out += own.dst_pixel) {
    const inner_window& window = cursor.next();
    Tiles::copy(out, window.first, {1, own.outputs, 0, 0});
    for (index_t y = 0; y < window.rows; ++y) {
      const code* const row = window.first + (y * cursor.steps.row);
      for (index_t x = y == 0 ? 1 : 0; x < window.columns; ++x)
        Tiles::keep_larger(out, row + (x * cursor.steps.column), own.outputs);
    }
  }
}

template <class Tiles, method Way, index_t Terms, index_t Columns, bool HasWholeRuns>
constexpr auto kernel_for() {
  constexpr int runs = Tiles::runs_for(Way, Terms);
  if constexpr (Way == method::maximum) {
    return &run_maximum<Tiles>;
  } else if constexpr (Way == method::depthwise) {
    return &run_depthwise < Tiles, Columns == 3 || Columns == 5 ? Columns : 0 > ;
  } else if constexpr (Way == method::one_pixel) {
    return &run_one_pixel<Tiles, runs, !HasWholeRuns>;
  } else if constexpr (Way == method::pointwise) {
    return &run_pointwise<Tiles, runs>;
  } else {
    return &run_windows<Tiles, runs>;
  }
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::firmware
