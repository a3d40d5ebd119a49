// `preprocess` one pixel at a time, without a workspace: the definition, and the kernel of
// processors without vectors.
#pragma once

#include <cstdint>
#include <type_traits>

#include <ops/detail/preprocess/spec.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

// A code of one byte, or else a float.
template <class Element>
OPKILN_HOST_DEVICE auto finished_sum(std::int32_t sum, const channel_finish& by) {
  if constexpr (std::is_integral_v<Element>) {
    constexpr int lowest = std::is_signed_v<Element> ? -128 : 0;
    const std::int32_t line = (sum + (whole_weight / 2)) >> weight_bits;
    return static_cast<Element>(
        bounded(((line * by.multiplier) + by.offset) >> by.shift, lowest, lowest + 255));
  } else {
    return (static_cast<float>(sum) - by.mean) * by.scale;
  }
}

// Each row is resampled and rounded first. `Call` has the members of a `preprocess_call`.
template <pixel_reading Reading, class Call>
OPKILN_HOST_DEVICE triple sampled_sums(const Call& call, const sampled_taps& rows,
                                       const sampled_taps& columns) {
  const pixel_reading reading = Reading == pixel_reading::any ? call.spec.reading : Reading;
  const sample_place(&places)[3] = call.spec.format.samples;
  triple sums;
  for (std::int32_t i = 0; i < rows.count; ++i) {
    const std::int32_t y = call.geometry.down.pixel_of(rows.first + i);
    const std::uint8_t* const from[]{call.row(0, y), call.row(places[1].plane, y),
                                     call.row(places[2].plane, y)};
    triple line;
    for (std::int32_t j = 0; j < columns.count; ++j) {
      const std::int32_t x = call.geometry.across.pixel_of(columns.first + j);
      const triple levels = levels_of(reading, call.spec.matrix,
                                      {from[0][places[0].byte_of(x)], from[1][places[1].byte_of(x)],
                                       from[2][places[2].byte_of(x)]});
      const std::int32_t weight = columns.weight(j);
      line = {line[0] + (levels[0] * weight), line[1] + (levels[1] * weight),
              line[2] + (levels[2] * weight)};
    }
    const std::int32_t weight = rows.weight(i);
    const auto added = [&](int c) {
      return sums[c] + (((line[c] + (1 << (line_shift - 1))) >> line_shift) * weight);
    };
    sums = {added(0), added(1), added(2)};
  }
  return sums;
}

template <class Element, pixel_reading Reading>
void preprocess_each_pixel(const preprocess_call& call) {
  const auto& [across, down, is_transposed] = call.geometry;
  const preprocess_spec& spec = call.spec;
  for (std::int32_t i = 0; i < down.extent; ++i) {
    const bool is_in_rows = down.bar <= i && i < down.bar + down.outputs;
    const sampled_taps rows = down.taps_of(spec.problem.sampling, is_in_rows ? i - down.bar : 0);
    for (std::int32_t j = 0; j < across.extent; ++j) {
      const bool is_inside = is_in_rows && across.bar <= j && j < across.bar + across.outputs;
      triple sums;
      if (is_inside) {
        const sampled_taps columns = across.taps_of(spec.problem.sampling, j - across.bar);
        sums = sampled_sums<Reading>(call, rows, columns);
      }
      auto* const pixel = call.dst.at<Element>(0, 0, is_transposed ? j : i, is_transposed ? i : j);
      for (index_t c = 0; c < spec.output.c; ++c) {
        const channel_finish& by = spec.channels[c];
        pixel[call.dst.channel_offset(c)] =
            static_cast<Element>(finished_sum<Element>(is_inside ? sums[by.level] : by.fill, by));
      }
      for (index_t c = spec.output.c; c < call.dst.block(); ++c)
        pixel[c] = std::is_integral_v<Element> ? Element(spec.zero_point) : Element{};
    }
  }
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
