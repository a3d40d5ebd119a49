// What `preprocess` plans.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include <ops/frame.hpp>
#include <ops/quantization.hpp>
#include <ops/rotate.hpp>

namespace opkiln {

enum class sampling : std::uint8_t {
  bilinear = 0,  ///< Between the four pixels around an output's centre.
  nearest = 1,   ///< The pixel that holds an output's centre.
  area = 2,      ///< The mean of all that an output covers.
};

/// What happens where the picture and the output differ in their proportions.
enum class fit : std::uint8_t {
  stretch = 0,
  letterbox = 1,    ///< The whole picture lies in the middle, between two bars.
  center_crop = 2,  ///< The middle of the picture fills the output.
};

/// The channels of the output. Grey is a YUV frame's luma, and else has BT.601's weights.
enum class channel_order : std::uint8_t { rgb = 0, bgr = 1, grey = 2 };

/// The steps come in the order of these fields, after the frame's crop. Levels go from 0 to 255,
/// and arrays have the order of the output's channels.
struct preprocess_problem {
  pixel_format format = pixel_format::nv12;
  size2 frame{};  ///< Height and width.
  opkiln::color_space color_space = color_space::bt601;
  std::optional<opkiln::rotation> rotation{};  ///< None if left out.
  bool mirror = false;                         ///< Swaps left and right.
  size2 output{};
  opkiln::sampling sampling = sampling::bilinear;
  opkiln::fit fit = fit::stretch;
  channel_order channels = channel_order::rgb;
  std::array<std::uint8_t, 3> fill{};  ///< The levels of a letterbox's bars.
  std::array<float, 3> mean{};         ///< An output is (level - mean) / deviation.
  std::array<float, 3> deviation{1, 1, 1};
  quantizer dst{};  ///< Of qs8 and qa8.
};

}  // namespace opkiln
