// Options of kernel types. Each fixes one field of the problem at compile time, which makes the
// kernel smaller and at most changes the order of float sums. Activations are options too.
#pragma once

#include <ops/quantization.hpp>
#include <ops/shape.hpp>

namespace opkiln {

namespace detail {

// Two options of one kernel may not have the same `field`.
struct window_field;
struct stride_field;
struct dilation_field;

}  // namespace detail

/// The window's height and width.
template <int Height, int Width = Height>
struct window {
  static_assert(Height > 0 && Width > 0, "opkiln: a window is at least 1x1");
  using field = detail::window_field;

  template <class Problem>
    requires requires(Problem problem) { problem.window; }
  static constexpr void apply(Problem& problem) {
    problem.window = {Height, Width};
  }
};

/// The step between windows, down and across.
template <int Down, int Across = Down>
struct stride {
  static_assert(Down > 0 && Across > 0, "opkiln: a stride is at least 1");
  using field = detail::stride_field;

  template <class Problem>
    requires requires(Problem problem) { problem.stride; }
  static constexpr void apply(Problem& problem) {
    problem.stride = {Down, Across};
  }
};

/// The step between the taps of a window, down and across.
template <int Down, int Across = Down>
struct dilation {
  static_assert(Down > 0 && Across > 0, "opkiln: a dilation is at least 1");
  using field = detail::dilation_field;

  template <class Problem>
    requires requires(Problem problem) { problem.dilation; }
  static constexpr void apply(Problem& problem) {
    problem.dilation = {Down, Across};
  }
};

/// The whole shape of the input.
template <index_t N, index_t C, index_t H, index_t W>
struct input_shape {
  static_assert(N > 0 && C > 0 && H > 0 && W > 0, "opkiln: a fixed shape has no empty axis");
  using field = shape;

  template <class Problem>
  static constexpr void apply(Problem& problem) {
    problem.input = {N, C, H, W};
  }
};

/// The rounding of a quantized output: `ops::rounded<ops::rounding::megdnn>`.
template <rounding Policy>
struct rounded {
  using field = rounding;

  template <class Problem>
    requires requires(Problem problem) { problem.quantization.rounding; }
  static constexpr void apply(Problem& problem) {
    problem.quantization.rounding = Policy;
  }
};

}  // namespace opkiln
