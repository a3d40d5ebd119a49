// A transposed convolution as ordinary ones. The outputs whose place, with the padding, is the same
// modulo the stride are a phase: a convolution of stride 1 with some of the taps, in reverse.
#pragma once

#include <ops/detail/conv/spec.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

// A phase along one axis. Which taps it has does not depend on the padding, so neither do packed
// weights.
struct phase_axis {
  index_t tap_step;
  index_t taps = 0;
  index_t last_tap = 0;
  index_t dilation;
  index_t first_output;
  index_t pad = 0;  // Before the input. May be negative.

  constexpr phase_axis(index_t residue, index_t window, index_t stride, index_t apart,
                       index_t before)
      : tap_step(stride / common_divisor(stride, apart)),
        dilation(apart * tap_step / stride),
        first_output((residue + stride - (before % stride)) % stride) {
    for (index_t tap = 0; taps == 0 && tap < lesser(window, tap_step); ++tap) {
      if (tap * apart % stride != residue) continue;
      taps = divide_up(window - tap, tap_step);
      last_tap = tap + ((taps - 1) * tap_step);
      pad = ((last_tap * apart) - before - first_output) / stride;
    }
  }
};

struct phase {
  phase_axis down;
  phase_axis across;
  conv_spec spec;  // Of the ordinary convolution. Its output may be empty.

  static constexpr index_t count(const conv_spec& whole) {
    return whole.geometry.stride.h * whole.geometry.stride.w;
  }

  constexpr phase(const conv_spec& whole, index_t number) : phase(whole, whole.geometry, number) {}

  [[nodiscard]] constexpr bool has_taps() const { return down.taps > 0 && across.taps > 0; }
  [[nodiscard]] constexpr bool has_outputs() const {
    return spec.geometry.output.h > 0 && spec.geometry.output.w > 0;
  }

  // This phase's pixels of a tensor that has the whole output's shape, or is absent.
  [[nodiscard]] tensor part_of(tensor whole, size2 stride) const {
    if (whole.data == nullptr) return whole;
    const index_t skipped =
        whole.offset(0, 0, down.first_output, across.first_output) * (whole.bits / 8);
    whole.data += skipped;
    whole.bytes -= skipped;
    whole.size = spec.geometry.output;
    if (whole.size.h > 1) whole.step.row *= stride.h;
    if (whole.size.w > 1) whole.step.pixel *= stride.w;
    whole.settle_unused_steps();
    return whole;
  }

 private:
  [[gnu::noinline]] constexpr phase(const conv_spec& whole, const conv_geometry& g, index_t number)
      : down(number / g.stride.w, g.window.h, g.stride.h, g.dilation.h, g.pad.top),
        across(number % g.stride.w, g.window.w, g.stride.w, g.dilation.w, g.pad.left),
        spec(whole) {
    const shape output{g.output.n, g.output.c,
                       divide_up(g.output.h - down.first_output, g.stride.h),
                       divide_up(g.output.w - across.first_output, g.stride.w)};
    // Without taps, one zero weight meets nothing but padding, which leaves the bias.
    spec.geometry = {g.input, output, 1, 1, 1, {-g.input.h, 0, 0, 0}, g.groups};
    if (!has_taps()) return;
    spec.geometry.window = {down.taps, across.taps};
    spec.geometry.dilation = {down.dilation, across.dilation};
    spec.geometry.pad = {down.pad, across.pad, 0, 0};
  }
};

}  // namespace opkiln::detail::inline OPKILN_FLAGS
