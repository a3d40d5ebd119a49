// One geometry for a convolution and its data gradient.
#pragma once

#include <ops/backend/gpu/divider.hpp>
#include <ops/backend/gpu/tensor.hpp>
#include <ops/detail/conv/spec.hpp>

namespace opkiln::detail::OPKILN_GPU {

// Tap t of output i reads `(i * stride + t * dilation - pad) / spread`, if that is whole. A data
// gradient is such a convolution, with a reversed filter and its forward stride as the spread.
struct window_axis {
  index_t inputs;
  index_t outputs;
  int taps = 1;
  int stride = 1;
  int dilation = 1;
  index_t pad = 0;
  divider spread{};

  // False if the tap falls between two inputs. `input` may be in the padding.
  OPKILN_DEVICE bool meets(index_t output, index_t tap, index_t& input) const {
    input = (output * stride) + (tap * dilation) - pad;
    if (spread.size() == 1) return true;
    const bool before = input < 0;
    input = before ? -input : input;
    const bool whole = spread.take(input) == 0;
    input = before ? -input : input;
    return whole;
  }
  OPKILN_DEVICE bool reads(index_t output, index_t tap, index_t& input) const {
    return meets(output, tap, input) && is_inside(input, inputs);
  }

  // Each output reads the input in its own place.
  [[nodiscard]] bool is_one_to_one() const {
    return taps == 1 && stride == 1 && spread.size() == 1 && pad == 0 && inputs == outputs;
  }
};

// Of the direction in which it runs.
constexpr index_t group_inputs_of(const conv_spec& spec) {
  return spec.src_shape().c / spec.geometry.groups;
}
constexpr index_t group_outputs_of(const conv_spec& spec) {
  return spec.dst_shape().c / spec.geometry.groups;
}

struct window_geometry {
  window_axis down;
  window_axis across;
  index_t group_inputs;
  index_t group_outputs;

  explicit window_geometry(const conv_spec& spec)
      : down(axis_of(spec, true)),
        across(axis_of(spec, false)),
        group_inputs(group_inputs_of(spec)),
        group_outputs(group_outputs_of(spec)) {}

 private:
  static window_axis axis_of(const conv_spec& spec, bool vertical) {
    const conv_geometry& g = spec.geometry;
    const auto own = [&](const auto& both) { return vertical ? both.h : both.w; };
    const index_t pad = vertical ? g.pad.top : g.pad.left;
    window_axis axis{own(spec.src_shape()),
                     own(spec.dst_shape()),
                     static_cast<int>(own(g.window)),
                     static_cast<int>(own(g.stride)),
                     static_cast<int>(own(g.dilation)),
                     pad};
    if (spec.role != conv_role::backward_data) return axis;
    axis.spread = axis.stride;
    axis.stride = 1;
    axis.pad = (index_t{axis.taps - 1} * axis.dilation) - pad;
    return axis;
  }
};

}  // namespace opkiln::detail::OPKILN_GPU
