// Where a format keeps its samples, and how they become levels. All of it is in integers, so that
// every processor gives the same bits.
#pragma once

#include <cstdint>

#include <ops/detail/core/integer.hpp>
#include <ops/preprocess_problem.hpp>

namespace opkiln::detail {

// Fractional bits: of a converted pixel, a tap's weight, a resampled row, and an output's sum.
inline constexpr int level_bits = 5;
inline constexpr int weight_bits = 14;
inline constexpr int line_bits = 7;
inline constexpr int sum_bits = line_bits + weight_bits;
inline constexpr int line_shift = level_bits + weight_bits - line_bits;
inline constexpr std::int32_t whole_weight = 1 << weight_bits;
inline constexpr std::int16_t white = 255 << level_bits;

// Of Y, U or V; or of red, green or blue.
struct sample_place {
  std::uint8_t plane;
  std::uint8_t first;
  std::uint8_t step;
  std::uint8_t halving;  // 1 if two pixels of a row share a sample.

  [[nodiscard]] OPKILN_HOST_DEVICE constexpr std::int32_t byte_of(std::int32_t x) const {
    return first + ((x >> halving) * step);
  }
};

// How the samples of a pixel are found and converted.
enum class pixel_reading : std::uint8_t {
  luma,
  two_planes,
  three_planes,
  packed_yuv,
  packed_rgb,
  grey_of_rgb,
  any,  // As a run-time plan's schedule.
};

// Planes after the first have half as many rows.
struct format_facts {
  sample_place samples[3];
  std::uint8_t planes;
  std::uint8_t pair_bytes[3];  // Of two pixels in each plane.
  pixel_reading reading;
};

// Luma's gain has 14 fractional bits, and those of chroma 13.
struct yuv_matrix {
  std::int16_t black;
  std::int16_t luma;
  std::int16_t red_of_v;
  std::int16_t green_of_u;
  std::int16_t green_of_v;
  std::int16_t blue_of_u;
};

// With 14 fractional bits.
inline constexpr std::int16_t grey_of_red = 4899;
inline constexpr std::int16_t grey_of_green = 9617;
inline constexpr std::int16_t grey_of_blue = 1868;

// A pixel's three samples, levels or sums. GPU code cannot call the members of std::array.
struct triple {
  std::int32_t first = 0;
  std::int32_t second = 0;
  std::int32_t third = 0;

  [[nodiscard]] OPKILN_HOST_DEVICE constexpr std::int32_t operator[](int i) const {
    return i == 0 ? first : i == 1 ? second : third;
  }
};

inline namespace OPKILN_FLAGS {

constexpr format_facts facts_of(pixel_format format) {
  using enum pixel_reading;
  constexpr format_facts all[]{
      {{{0, 0, 1, 0}, {1, 0, 2, 1}, {1, 1, 2, 1}}, 2, {2, 2}, two_planes},
      {{{0, 0, 1, 0}, {1, 1, 2, 1}, {1, 0, 2, 1}}, 2, {2, 2}, two_planes},
      {{{0, 0, 1, 0}, {1, 0, 1, 1}, {2, 0, 1, 1}}, 3, {2, 1, 1}, three_planes},
      {{{0, 0, 2, 0}, {0, 1, 4, 1}, {0, 3, 4, 1}}, 1, {4}, packed_yuv},
      {{{0, 1, 2, 0}, {0, 0, 4, 1}, {0, 2, 4, 1}}, 1, {4}, packed_yuv},
      {{{0, 0, 3, 0}, {0, 1, 3, 0}, {0, 2, 3, 0}}, 1, {6}, packed_rgb},
      {{{0, 2, 3, 0}, {0, 1, 3, 0}, {0, 0, 3, 0}}, 1, {6}, packed_rgb},
      {{{0, 0, 4, 0}, {0, 1, 4, 0}, {0, 2, 4, 0}}, 1, {8}, packed_rgb},
      {{{0, 2, 4, 0}, {0, 1, 4, 0}, {0, 0, 4, 0}}, 1, {8}, packed_rgb},
      {{{0, 0, 1, 0}, {0, 0, 1, 0}, {0, 0, 1, 0}}, 1, {2}, luma},
  };
  return all[static_cast<int>(format)];
}

// Without padding.
constexpr index_t bytes_in_row(const format_facts& format, int plane, index_t width) {
  const bool has_pairs = plane > 0 || format.reading == pixel_reading::packed_yuv;
  return format.pair_bytes[plane] * (has_pairs ? round_up(width, 2) : width) / 2;
}

// From the shares of red and blue in luma. Its gain is rounded up, so that white is reached.
consteval yuv_matrix matrix_with(double red, double blue, bool is_full) {
  const double green = 1 - red - blue;
  const auto fixed = [&](double gain) {
    const auto doubled = static_cast<int>(gain * (is_full ? 1 : 255.0 / 224) * (2 << 13));
    return static_cast<std::int16_t>((doubled + (doubled < 0 ? -1 : 1)) / 2);
  };
  return {static_cast<std::int16_t>(is_full ? 0 : 16),
          static_cast<std::int16_t>(divide_up(255 << 14, is_full ? 255 : 219)),
          fixed(2 * (1 - red)),
          fixed(-2 * (1 - blue) * blue / green),
          fixed(-2 * (1 - red) * red / green),
          fixed(2 * (1 - blue))};
}

constexpr yuv_matrix matrix_of(color_space space) {
  constexpr yuv_matrix all[]{matrix_with(0.299, 0.114, false), matrix_with(0.299, 0.114, true),
                             matrix_with(0.2126, 0.0722, false), matrix_with(0.2126, 0.0722, true)};
  return all[static_cast<int>(space)];
}

constexpr int levels_in(pixel_reading reading) {
  return reading == pixel_reading::luma || reading == pixel_reading::grey_of_rgb ? 1 : 3;
}

// Red, green and blue. Grey is the first of them.
[[gnu::always_inline]] OPKILN_HOST_DEVICE constexpr triple levels_of(pixel_reading reading,
                                                                     const yuv_matrix& by,
                                                                     const triple& samples) {
  const auto [first, second, third] = samples;
  if (reading == pixel_reading::packed_rgb)
    return {first << level_bits, second << level_bits, third << level_bits};
  if (reading == pixel_reading::grey_of_rgb) {
    return {((first * grey_of_red) >> 9) + ((second * grey_of_green) >> 9) +
            ((third * grey_of_blue) >> 9)};
  }
  const auto clamped = [](std::int32_t x) { return x < 0 ? 0 : x > white ? white : x; };
  const std::int32_t luma = ((first > by.black ? first - by.black : 0) * by.luma) >> 9;
  if (reading == pixel_reading::luma) return {clamped(luma), clamped(luma), clamped(luma)};
  const std::int32_t u = second - 128;
  const std::int32_t v = third - 128;
  return {clamped(luma + ((v * by.red_of_v) >> 8)),
          clamped(luma + ((u * by.green_of_u) >> 8) + ((v * by.green_of_v) >> 8)),
          clamped(luma + ((u * by.blue_of_u) >> 8))};
}

}  // namespace OPKILN_FLAGS
}  // namespace opkiln::detail
