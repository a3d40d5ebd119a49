// Depthwise on a microcontroller: four channels at a time, and two rows of the window in each
// paired multiply-add.
#pragma once

#include <cstdint>

#include <ops/backend/cpu/mcu/finish.hpp>
#include <ops/depthwise.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::mcu {

// One tap of four channels, each paired with the tap below it; and the same paired with zero, for
// a last odd row.
struct paired_tap {
  word with_next[4];
  word alone[4];
};

inline void pair_taps(const conv_call& call, interval channels, paired_tap* taps) {
  const conv_geometry& g = call.spec->geometry;
  const index_t count = g.taps();
  for (index_t i = 0; i < channels.size(); ++i) {
    for (index_t tap = count; tap-- > 0;) {
      const std::int32_t weight =
          weight_at(call, channels.first + i, 0, g.flip ? count - 1 - tap : tap);
      const word own = taps[tap].alone[i] = pair_of(weight, 0);
      if (tap + g.window.w < count)
        taps[tap].with_next[i] = low_halves(own, taps[tap + g.window.w].alone[i]);
    }
  }
}

struct row_pair {
  const std::int8_t* in;
  index_t below;  // From the first row to the second.
  index_t step;   // From tap to tap.
  const word* weights;
  index_t count;
  word offsets;
};

// A `Quad` is four adjacent channels, and anything else a single one.
template <bool Quad>
[[gnu::noinline]] void add_rows(word (&sums)[4], const row_pair& rows) {
  constexpr index_t tap_words = sizeof(paired_tap) / sizeof(word);
  word a = sums[0];
  word b = sums[1];
  word c = sums[2];
  word d = sums[3];
  const std::int8_t* in = rows.in;
  const word* weights = rows.weights;
  for (index_t left = rows.count;; in += rows.step, weights += tap_words) {
    const word upper = Quad ? load_word(in) : static_cast<std::uint8_t>(*in);
    const word lower =
        Quad ? load_word(in + rows.below) : static_cast<std::uint8_t>(in[rows.below]);
    const word front = low_halves(upper, lower);
    a = dot_pair(a, widen_pair<0>(front, rows.offsets), weights[0]);
    if constexpr (Quad) {
      const word back = high_halves(upper, lower);
      b = dot_pair(b, widen_pair<1>(front, rows.offsets), weights[1]);
      c = dot_pair(c, widen_pair<0>(back, rows.offsets), weights[2]);
      d = dot_pair(d, widen_pair<1>(back, rows.offsets), weights[3]);
    }
    if (--left == 0) break;
  }
  sums[0] = a;
  sums[1] = b;
  sums[2] = c;
  sums[3] = d;
}

[[gnu::noinline]] inline interval taps_inside(index_t origin, index_t dilation, index_t taps,
                                              index_t extent) {
  return steps_inside(origin, dilation, taps, extent);
}

// Padding is skipped.
inline void sum_window(const conv_call& call, const place& at, index_t input, bool is_quad,
                       const paired_tap* taps, word (&sums)[4]) {
  const conv_geometry& g = call.spec->geometry;
  const std::int32_t zero_point = call.spec->quantization.src.zero_point;
  const index_t top = (at.y * g.stride.h) - g.pad.top;
  const index_t left = (at.x * g.stride.w) - g.pad.left;
  const interval rows = taps_inside(top, g.dilation.h, g.window.h, g.input.h);
  const interval columns = taps_inside(left, g.dilation.w, g.window.w, g.input.w);
  for (index_t y = rows.first; y < rows.last && columns.size() > 0; y += 2) {
    const bool has_next = y + 1 < rows.last;
    const paired_tap& first = taps[(y * g.window.w) + columns.first];
    const place read{at.n, top + (y * g.dilation.h), left + (columns.first * g.dilation.w)};
    const row_pair pair{code_at(call.src, read, input),
                        has_next ? g.dilation.h * call.src.step.row : 0,
                        g.dilation.w * call.src.step.pixel,
                        has_next ? first.with_next : first.alone,
                        columns.size(),
                        pair_of(-zero_point, -zero_point)};
    is_quad ? add_rows<true>(sums, pair) : add_rows<false>(sums, pair);
  }
}

template <bool UsesFloats>
status run_depthwise(const conv_call& call) {
  const index_t multiplier = call.spec->geometry.group_outputs();
  const bool has_quads = multiplier == 1 && call.src.channel_run() >= 4;
  auto* const taps = reinterpret_cast<paired_tap*>(call.workers.shared);
  for (interval channels; channels.last < call.dst.size.c; channels.first = channels.last) {
    const bool is_quad = has_quads && channels.first + 4 <= call.dst.size.c;
    channels.last += is_quad ? 4 : 1;
    pair_taps(call, channels, taps);
    place at{};
    do {
      word sums[4]{};
      sum_window(call, at, channels.first / multiplier, is_quad, taps, sums);
      finish<UsesFloats>(call, at, channels, sums);
    } while (advance(at, call.dst.size));
  }
  return {};
}

template <has_own_kernel Config>
constexpr only_schedule choose(target /*isa*/, depthwise_op /*operator*/, Config /*kernel*/,
                               const conv_call& /*call*/) {
  return {};
}

template <has_own_kernel Config>
constexpr void prepare(target /*isa*/, depthwise_op /*operator*/, Config /*kernel*/,
                       conv_spec& spec) {
  describe_weights<Config>(spec);
  // It runs on the calling thread, so its scratch is the shared part of the workspace.
  spec.workspace.shared = round_up(spec.geometry.taps() * index_t{sizeof(paired_tap)}, cache_line);
  spec.run = &run_depthwise<!needs_no_floats<Config>>;
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::mcu
