// One axis of a sliding window, in a form that also describes a data gradient or a part of an
// image.
#pragma once

#include <ops/detail/conv/spec.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

// Output t reads inputs `origin + t * stride + tap * dilation`. Those outside [0, inputs) are zero.
struct window_axis {
  index_t outputs;
  index_t inputs;
  index_t origin;
  index_t stride;
  index_t taps;
  index_t dilation;

  // How many inputs this many outputs span.
  [[nodiscard]] constexpr index_t reach(index_t count) const {
    return ((count - 1) * stride) + ((taps - 1) * dilation) + 1;
  }

  // The outputs that read no padding.
  [[nodiscard]] constexpr interval clear_of_padding() const {
    return steps_inside(origin, stride, outputs, inputs + 1 - reach(1));
  }

  // Three taps, of which the middle one and one of the ends always lie in the image.
  [[nodiscard]] constexpr bool is_centred_triple() const {
    const index_t centre = origin + dilation;
    return taps == 3 && centre >= 0 && centre + ((outputs - 1) * stride) < inputs &&
           inputs >= 2 * dilation;
  }

  [[nodiscard]] constexpr window_axis part(index_t first, index_t count) const {
    return {count, inputs, origin + (first * stride), stride, taps, dilation};
  }

  // Outputs this far apart read inputs that are equal modulo the dilation.
  [[nodiscard]] constexpr index_t period() const {
    return dilation == 1 ? 1 : dilation / common_divisor(stride, dilation);
  }

  struct sampled;
  [[nodiscard]] constexpr sampled undilated(index_t first) const;
  struct thinned;
  [[nodiscard]] thinned unstuffed(index_t first, index_t spread) const;
};

// Every `period()`-th output from `first` on, as a window without dilation over every
// `dilation`-th input from `first_input` on.
struct window_axis::sampled {
  window_axis axis;
  index_t first_input;
};

[[gnu::noinline]] constexpr window_axis::sampled sample_dilated(const window_axis& axis,
                                                                index_t first) {
  const auto [outputs, inputs, origin, stride, taps, dilation] = axis;
  const index_t start = origin + (first * stride);
  const index_t new_origin = floor_divide(start, dilation);
  const index_t first_input = start - (new_origin * dilation);
  return {{divide_up(outputs - first, axis.period()), divide_up(inputs - first_input, dilation),
           new_origin, stride * axis.period() / dilation, taps, 1},
          first_input};
}

constexpr window_axis::sampled window_axis::undilated(index_t first) const {
  return dilation == 1 ? sampled{*this, 0} : sample_dilated(*this, first);
}

// Where only every `spread`-th input is not zero, every `spread`-th output from `first` on is a
// window over those inputs alone. It has some of the taps, and maybe none.
struct window_axis::thinned {
  window_axis axis;
  index_t first_tap;
  index_t tap_step;
};

inline window_axis::thinned window_axis::unstuffed(index_t first, index_t spread) const {
  if (spread == 1) return {*this, 0, 1};
  const index_t shared = common_divisor(spread, dilation);
  const index_t tap_step = spread / shared;
  index_t tap = 0;
  while (tap < taps && (origin + first + (tap * dilation)) % spread != 0) ++tap;
  return {{divide_up(outputs - first, spread), divide_up(inputs, spread),
           (origin + first + (tap * dilation)) / spread, 1, divide_up(taps - tap, tap_step),
           dilation / shared},
          tap,
          tap_step};
}

// A data gradient is a forward pass of stride 1, with the window reversed, over the output's
// gradient with zeros stuffed between its pixels. `spread` is how far apart they then lie.
struct window_axes {
  window_axis down;
  window_axis across;
  size2 spread = 1;

  constexpr explicit window_axes(const conv_spec& spec, bool may_be_gradient = true) {
    const conv_geometry& g = spec.geometry;
    down = {g.output.h, g.input.h, -g.pad.top, g.stride.h, g.window.h, g.dilation.h};
    across = {g.output.w, g.input.w, -g.pad.left, g.stride.w, g.window.w, g.dilation.w};
    if (!may_be_gradient || spec.role != conv_role::backward_data) return;
    spread = g.stride;
    for (window_axis* axis : {&down, &across}) {
      *axis = {axis->inputs,
               ((axis->outputs - 1) * axis->stride) + 1,
               1 - axis->reach(1) - axis->origin,
               1,
               axis->taps,
               axis->dilation};
    }
  }
};

}  // namespace opkiln::detail::inline OPKILN_FLAGS
