// The windows of the local layer: where a weight's input lies, and where the weight itself does.
#pragma once

#include <ops/backend/gpu/conv/geometry.hpp>
#include <ops/backend/gpu/product/outputs.hpp>

namespace opkiln::detail::OPKILN_GPU {

// One group at one pixel of what a kernel writes. `index` counts them in the filter's order.
struct site {
  index_t index;
  index_t group;
  index_t y;
  index_t x;
};

struct site_grid {
  divider height;
  divider width;
  index_t count;

  site_grid(const shape& size, index_t groups)
      : height(size.h), width(size.w), count(groups * size.h * size.w) {}

  [[nodiscard]] OPKILN_DEVICE site at(index_t index) const {
    index_t group = index;
    const index_t x = width.take(group);
    const index_t y = height.take(group);
    return {index, group, y, x};
  }
};

// The inputs and taps of a forward window, as one axis.
template <class Src>
struct local_window {
  struct tap {
    index_t input;
    index_t y;
    index_t x;
  };

  device_tensor<const Src> src;
  window_axis down;
  window_axis across;
  divider inputs;
  divider height;
  divider width;
  index_t outputs;
  bool flip;
  bool inputs_inside;  // The axis then runs through adjacent channels; else in the filter's order.

  local_window(const conv_spec& spec, const tensor& input, bool follows_memory)
      : src(input),
        down(window_geometry(spec).down),
        across(window_geometry(spec).across),
        inputs(spec.filter.inputs),
        height(spec.filter.h),
        width(spec.filter.w),
        outputs(spec.geometry.group_outputs()),
        flip(spec.geometry.flip),
        inputs_inside(follows_memory && is_interleaved(input)) {}

  [[nodiscard]] OPKILN_HOST_DEVICE index_t size() const {
    return inputs.size() * height.size() * width.size();
  }

  [[nodiscard]] OPKILN_DEVICE tap tap_at(index_t i) const {
    const index_t inner = inputs_inside ? inputs.take(i) : 0;
    const index_t x = width.take(i);
    const index_t y = height.take(i);
    return {inner + i, y, x};
  }

  // Within an image, or `absent`.
  [[nodiscard]] OPKILN_DEVICE index_t input_offset(const site& at, index_t i) const {
    const tap own = tap_at(i);
    const index_t y = (at.y * down.stride) - down.pad + (flip ? down.taps - 1 - own.y : own.y);
    const index_t x =
        (at.x * across.stride) - across.pad + (flip ? across.taps - 1 - own.x : own.x);
    if (!is_inside(y, down.inputs) || !is_inside(x, across.inputs)) return absent;
    return src.offset({0, (at.group * inputs.size()) + own.input, y, x});
  }

  // That of the first output; the others follow it.
  [[nodiscard]] OPKILN_DEVICE index_t weight_offset(const site& at, index_t i) const {
    const tap own = tap_at(i);
    return ((at.index * size()) + (((own.input * down.taps) + own.y) * across.taps) + own.x) *
           outputs;
  }
};

// How many of a filter's outputs, up to `most`, are adjacent and aligned.
template <class Element>
index_t aligned_outputs(const void* filter, index_t outputs, index_t most) {
  return common_power_of_two({most, phase_of(filter, sizeof(Element)), outputs});
}

}  // namespace opkiln::detail::OPKILN_GPU
