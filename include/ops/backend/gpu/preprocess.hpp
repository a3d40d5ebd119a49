// preprocess. A thread makes one pixel, with the integers of the definition.
#pragma once

#include <cstdint>
#include <type_traits>

#include <ops/backend/gpu/divider.hpp>
#include <ops/backend/gpu/launch.hpp>
#include <ops/backend/gpu/tensor.hpp>
#include <ops/detail/preprocess/scalar.hpp>
#include <ops/preprocess.hpp>

namespace opkiln::detail::OPKILN_GPU {

// Threads go along the frame's rows, which have more bytes than the output's.
template <class Element, pixel_reading Reading>
struct preprocess_job {
  preprocess_spec spec;
  frame_plane planes[3];
  frame_geometry geometry;
  device_tensor<Element> dst;
  int lanes_per_pixel;
  divider width;

  [[nodiscard]] OPKILN_HOST_DEVICE const std::uint8_t* row(int plane, std::int32_t y) const {
    return row_in(planes, plane, y);
  }

  [[nodiscard]] OPKILN_DEVICE Element output_of(std::int32_t sum, const channel_finish& by) const {
    if constexpr (std::is_integral_v<Element>) {
      return finished_sum<Element>(sum, by);
    } else {
      return narrowed<Element>(finished_sum<Element>(sum, by));
    }
  }

  OPKILN_DEVICE void run(index_t item) const {
    const sampled_axis& across = geometry.across;
    const sampled_axis& down = geometry.down;
    const auto j = static_cast<std::int32_t>(width.take(item));
    const auto i = static_cast<std::int32_t>(item);
    const bool is_picture =
        is_inside(i - down.bar, down.outputs) && is_inside(j - across.bar, across.outputs);
    triple sums;
    if (is_picture) {
      sums = sampled_sums<Reading>(*this, down.taps_of(spec.problem.sampling, i - down.bar),
                                   across.taps_of(spec.problem.sampling, j - across.bar));
    }
    Element* const pixel =
        dst.data + (geometry.is_transposed ? dst.pixel_offset(0, j, i) : dst.pixel_offset(0, i, j));
    OPKILN_UNROLL
    for (int c = 0; c < 3; ++c) {
      const channel_finish& by = spec.channels[c];
      if (c < spec.output.c)
        pixel[dst.channel_offset(c)] = output_of(is_picture ? sums[by.level] : by.fill, by);
    }
    Element zero{};
    if constexpr (std::is_integral_v<Element>) zero = static_cast<Element>(spec.zero_point);
    for (index_t c = spec.output.c; c < lanes_per_pixel; ++c) pixel[c] = zero;
  }

  static status start(const preprocess_call& call) {
    const preprocess_job job{call.spec,
                             {call.planes[0], call.planes[1], call.planes[2]},
                             call.geometry,
                             call.dst,
                             static_cast<int>(call.dst.block()),
                             call.geometry.across.extent};
    return launch_items<128>(job, call.dst.size.h * call.dst.size.w, call.workers.stream);
  }
};

// The schedule is the way of reading pixels.
template <class Config, class Element>
constexpr unsigned choose(device_preprocess_op<Element> /*operation*/,
                          const device_preprocess_spec& spec) {
  return static_cast<unsigned>(spec.reading);
}
template <class Config, class Element>
constexpr void prepare(device_preprocess_op<Element> /*operation*/, device_preprocess_spec& spec) {
  constexpr auto reading =
      static_cast<pixel_reading>(schedule_or<Config>(static_cast<unsigned>(pixel_reading::any)));
  spec.run = &preprocess_job<Element, reading>::start;
}

}  // namespace opkiln::detail::OPKILN_GPU
