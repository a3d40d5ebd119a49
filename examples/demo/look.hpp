// The weights of the demo's look: inked edges, warm colours, and a blur that grows outwards.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <vector>

#include <ops/shape.hpp>

namespace demo {

using opkiln::index_t;

inline constexpr int edge_window = 5;
inline constexpr int blur_window = 7;

// Two outputs for each colour: itself, and how much darker it is than its surroundings.
inline std::vector<float> edge_filter() {
  constexpr std::size_t taps = std::size_t{edge_window} * edge_window;
  std::vector<float> filter(6 * taps);
  for (std::size_t output = 0; output < 6; ++output) {
    for (std::size_t tap = 0; tap < taps; ++tap) {
      const float centre = tap == taps / 2 ? 1 : 0;
      filter[(output * taps) + tap] = output % 2 == 0 ? centre : (1.0F / taps) - centre;
    }
  }
  return filter;
}

inline constexpr float ink = -2.5F;
inline constexpr std::array<float, 18> colour_mix{1.15F, ink, 0.05F, ink, 0.0F,  ink,   // Red.
                                                  0.05F, ink, 1.05F, ink, 0.0F,  ink,   // Green.
                                                  0.0F,  ink, 0.05F, ink, 0.95F, ink};  // Blue.

// One pixel's disc: a point in the middle of the picture, and the whole window at its corners.
inline std::array<float, std::size_t{blur_window} * blur_window> blur_at(const opkiln::shape& size,
                                                                         index_t y, index_t x) {
  constexpr int reach = blur_window / 2;
  const auto off_centre = [](index_t i, index_t extent) {
    return static_cast<float>((2 * i) + 1 - extent) / static_cast<float>(extent);
  };
  const float outwards = std::hypot(off_centre(y, size.h), off_centre(x, size.w));
  const float radius = 1 + (5 * std::max(outwards - 0.45F, 0.0F));
  std::array<float, std::size_t{blur_window} * blur_window> disc{};
  float total = 0;
  auto* weight = disc.begin();
  for (int dy = -reach; dy <= reach; ++dy) {
    for (int dx = -reach; dx <= reach; ++dx, ++weight) {
      if (y + dy < 0 || y + dy >= size.h || x + dx < 0 || x + dx >= size.w) continue;
      total += * weight =
          std::clamp(radius - std::sqrt(static_cast<float>((dy * dy) + (dx * dx))), 0.0F, 1.0F);
    }
  }
  for (float& each : disc) each /= total;
  return disc;
}

// For some rows, in the local layer's order, with each colour a group.
inline std::vector<float> blur_filter(const opkiln::shape& size, index_t top, index_t rows) {
  std::vector<float> filter;
  for (index_t y = top; y < top + rows; ++y) {
    for (index_t x = 0; x < size.w; ++x) {
      const auto disc = blur_at(size, y, x);
      filter.insert(filter.end(), disc.begin(), disc.end());
    }
  }
  const std::size_t group = filter.size();
  filter.resize(3 * group);
  for (std::size_t i = group; i < filter.size(); ++i) filter[i] = filter[i - group];
  return filter;
}

}  // namespace demo
