// A camera's frame, or any picture of 8-bit pixels. It owns nothing.
#pragma once

#include <cstdint>

#include <ops/shape.hpp>

namespace opkiln {

/// Where chroma has half the width or height, an odd side is rounded up.
enum class pixel_format : std::uint8_t {
  nv12 = 0,  ///< A plane of Y, and one of U and V in turn at half the width and height.
  nv21 = 1,  ///< The same with V first.
  i420 = 2,  ///< A plane of Y, and then one each of U and V at half the width and height.
  yuyv = 3,  ///< One plane. Two pixels share their U and V.
  uyvy = 4,
  rgb = 5,
  bgr = 6,
  rgba = 7,  ///< Alpha is ignored.
  bgra = 8,
  grey = 9,
};

/// What Y, U and V mean. In limited range Y goes from 16 to 235, and in full range from 0 to 255.
enum class color_space : std::uint8_t { bt601 = 0, bt601_full = 1, bt709 = 2, bt709_full = 3 };

/// Whole pixels.
struct rectangle {
  index_t x = 0;
  index_t y = 0;
  index_t width = 0;
  index_t height = 0;

  OPKILN_BY_FLAGS friend constexpr bool operator==(const rectangle&, const rectangle&) = default;
};

/// By its edges: the first pixel of an image lies between 0 and 1.
struct box {
  float left = 0;
  float top = 0;
  float right = 0;
  float bottom = 0;
};

struct frame_plane {
  const std::uint8_t* data = nullptr;
  index_t row_bytes = 0;  ///< From one row to the next. 0 if rows have no padding.
};

struct frame {
  /// One without data follows the plane before it, and its rows are padded in proportion.
  frame_plane planes[3]{};
  rectangle crop{};  ///< The whole frame if left out.
};

}  // namespace opkiln
