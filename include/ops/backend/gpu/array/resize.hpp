// resize. An item is up to four channels of a pixel. It blends across and then down, as the CPU
// does.
#pragma once

#include <type_traits>

#include <ops/backend/gpu/array/walk.hpp>
#include <ops/resize.hpp>

namespace opkiln::detail::OPKILN_GPU {

// A `resized_axis` that divides by multiplying.
struct resampled_axis {
  resized_axis axis;
  divider unit;
  divider outputs;

  explicit resampled_axis(const resized_axis& given)
      : axis(given), unit(given.unit), outputs(given.outputs) {}

  [[nodiscard]] OPKILN_DEVICE resized_axis::source source_of(index_t i, bool is_linear) const {
    index_t first = greater((i * axis.step) + axis.start, 0);
    const index_t past = unit.take(first);
    if (first >= axis.inputs - 1) return {axis.inputs - 1, 0};
    return {first, is_linear
                       ? rounded_quotient(static_cast<float>(past), static_cast<float>(axis.unit))
                       : 0};
  }
};

template <class Element>
struct resize_job {
  Element* output;
  const Element* input;
  index_t channels;
  divider quads;
  resampled_axis down;
  resampled_axis across;
  bool is_linear;

  template <class ValueAt>
  OPKILN_DEVICE static quad<float> blended(resized_axis::source from, const ValueAt& value_at) {
    quad<float> all = value_at(from.first);
    if (from.weight == 0) return all;
    const quad<float> next = value_at(from.first + 1);
    OPKILN_UNROLL
    for (int i = 0; i < 4; ++i)
      all[i] = rounded_product(all[i], 1 - from.weight) + rounded_product(next[i], from.weight);
    return all;
  }

  OPKILN_DEVICE void run(index_t item) const {
    const index_t c = 4 * quads.take(item);
    Element* const to = output + (item * channels) + c;
    const int count = lanes_left(channels - c);
    const auto column = across.source_of(across.outputs.take(item), is_linear);
    const auto row = down.source_of(down.outputs.take(item), is_linear);
    const quad<float> all = blended(row, [&](index_t y) {
      return blended(column, [&](index_t x) {
        const index_t pixel = (((item * down.axis.inputs) + y) * across.axis.inputs) + x;
        const quad<Element> in = load_some(input + (pixel * channels) + c, 1, count);
        if constexpr (std::is_integral_v<Element>) {
          return quad<float>{{1.0F * in[0], 1.0F * in[1], 1.0F * in[2], 1.0F * in[3]}};
        } else {
          return widen(in);
        }
      });
    });
    quad<Element> out;
    OPKILN_UNROLL
    for (int i = 0; i < 4; ++i) {
      if constexpr (std::is_integral_v<Element>) {
        out[i] = static_cast<Element>(rintf(all[i]));
      } else {
        out[i] = narrowed<Element>(all[i]);
      }
    }
    store_some(to, 1, count, out);
  }

  static status start(const device_array_call& call) {
    const auto& spec = call.spec_as<resize_spec>();
    const resize_job job{reinterpret_cast<Element*>(call.data[0]),
                         reinterpret_cast<const Element*>(call.data[1]),
                         spec.channels,
                         divide_up(spec.channels, 4),
                         resampled_axis(spec.down),
                         resampled_axis(spec.across),
                         spec.is_linear};
    const index_t pixels = spec.images * spec.down.outputs * spec.across.outputs;
    return launch_items(job, pixels * job.quads.size(), call.workers.stream);
  }
};

template <class Config, class Dtype>
constexpr void prepare(resize_op<Dtype> /*operation*/, device_array_spec<resize_spec>& spec) {
  spec.run = &resize_job<storage_t<Dtype>>::start;
}

}  // namespace opkiln::detail::OPKILN_GPU
