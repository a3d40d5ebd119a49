// Which pixels of a frame an output reads. With sides of at most 2^14, all fits into 32 bits.
#pragma once

#include <cstdint>
#include <utility>

#include <ops/detail/preprocess/pixels.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

inline constexpr index_t longest_side = 1 << 14;

// Neighbouring inputs. Of `whole`, the first has the share `head` and each later one `step`.
struct sampled_taps {
  std::int32_t first;
  std::int32_t count = 1;
  std::int32_t head = 1;
  std::int32_t step = 1;
  std::int32_t whole = 1;

  // Weights are differences of these, and so add up exactly.
  [[nodiscard]] OPKILN_HOST_DEVICE constexpr std::int32_t weight_before(std::int32_t tap) const {
    if (tap == 0) return 0;
    if (tap >= count) return whole_weight;
    return (((head + ((tap - 1) * step)) << weight_bits) + (whole / 2)) / whole;
  }
  [[nodiscard]] OPKILN_HOST_DEVICE constexpr std::int32_t weight(std::int32_t tap) const {
    return weight_before(tap + 1) - weight_before(tap);
  }
};

// One axis of the frame, and the axis of the output that it becomes.
struct sampled_axis {
  std::int32_t origin;  // The pixel of the frame that is input 0.
  std::int32_t inputs;
  std::int32_t extent;  // Of the output, with its bars.
  std::int32_t outputs = extent;
  std::int32_t bar = 0;  // The one before the outputs.
  std::int32_t direction = 1;

  [[nodiscard]] OPKILN_HOST_DEVICE constexpr std::int32_t pixel_of(std::int32_t input) const {
    return origin + (direction * input);
  }

  [[nodiscard]] OPKILN_HOST_DEVICE constexpr sampled_taps taps_of(sampling method,
                                                                  std::int32_t output) const {
    if (method == sampling::area) {
      const std::int32_t start = output * inputs;
      const std::int32_t first = start / outputs;
      const std::int32_t count = ((start + inputs - 1) / outputs) - first + 1;
      return {first, count, outputs - (start % outputs), outputs, inputs};
    }
    const std::int32_t unit = 2 * outputs;
    const std::int32_t centre = ((2 * output) + 1) * inputs;
    if (method == sampling::nearest) return {centre / unit};
    if (centre <= outputs) return {0};
    const std::int32_t first = (centre - outputs) / unit;
    const std::int32_t past = (centre - outputs) % unit;
    if (past == 0 || first == inputs - 1) return {first};
    return {first, 2, unit - past, unit, unit};
  }

  [[nodiscard]] constexpr std::int32_t most_taps(sampling method) const {
    return method == sampling::area ? ((inputs + outputs - 1) / outputs) + 1 : 2;
  }

  constexpr void reverse() {
    origin = pixel_of(inputs - 1);
    direction = -direction;
  }

  // Gives this axis the scale of the other.
  constexpr void fit_to(const sampled_axis& other, fit how) {
    const auto rounded = [](std::int32_t a, std::int32_t b) {
      return a < b ? 1 : (a + (b / 2)) / b;
    };
    if (how == fit::letterbox) {
      outputs = rounded(inputs * other.extent, other.inputs);
      bar = (extent - outputs) / 2;
    } else {
      const std::int32_t kept = rounded(extent * other.inputs, other.extent);
      origin = pixel_of((inputs - kept) / 2);
      inputs = kept;
    }
  }

  // From a position in the output, which is clamped to the picture.
  [[nodiscard]] constexpr float position_in_frame(float position) const {
    const float share = (position - static_cast<float>(bar)) / static_cast<float>(outputs);
    const float inside = (share < 0 ? 0 : share > 1 ? 1 : share) * static_cast<float>(inputs);
    return direction > 0 ? static_cast<float>(origin) + inside
                         : static_cast<float>(origin + 1) - inside;
  }
};

// Its axes are those of the frame.
struct frame_geometry {
  sampled_axis across;
  sampled_axis down;
  bool is_transposed;  // Then a row of the frame becomes a column of the output.
};

constexpr bool turns_by_a_quarter(const preprocess_problem& problem) {
  return problem.rotation && *problem.rotation != rotation::half;
}

constexpr frame_geometry geometry_of(const preprocess_problem& problem, const rectangle& crop) {
  const bool is_transposed = turns_by_a_quarter(problem);
  const auto axis = [](index_t first, index_t inputs, index_t extent) {
    return sampled_axis{static_cast<std::int32_t>(first), static_cast<std::int32_t>(inputs),
                        static_cast<std::int32_t>(extent)};
  };
  const size2 sides = is_transposed ? size2(problem.output.w, problem.output.h) : problem.output;
  frame_geometry made{axis(crop.x, crop.width, sides.w), axis(crop.y, crop.height, sides.h),
                      is_transposed};
  auto& [across, down, unused] = made;
  if (problem.rotation && *problem.rotation != rotation::counterclockwise) down.reverse();
  if (problem.rotation && *problem.rotation != rotation::clockwise) across.reverse();
  if (problem.mirror) (is_transposed ? down : across).reverse();
  if (problem.fit != fit::stretch) {
    const bool is_wider = across.inputs * down.extent > down.inputs * across.extent;
    const bool changes_down = is_wider == (problem.fit == fit::letterbox);
    (changes_down ? down : across).fit_to(changes_down ? across : down, problem.fit);
  }
  return made;
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
