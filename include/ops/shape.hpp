// Sizes: of tensors, windows and padding.
#pragma once

#include <cstddef>
#include <limits>

#include <ops/detail/base/flags.hpp>

namespace opkiln {

/// Every size, stride and offset. Signed, and as wide as a pointer.
using index_t = std::ptrdiff_t;

/// Logical extents of a tensor, in this order whatever its layout.
struct shape {
  index_t n = 0;
  index_t c = 0;
  index_t h = 0;
  index_t w = 0;

  OPKILN_BY_FLAGS friend constexpr bool operator==(const shape&, const shape&) = default;
};

/// Distances in elements. Element (n, c, y, x) of a layout with channel blocks of B lies at
/// `n * batch + (c / B) * plane + y * row + x * pixel + c % B`. In NHWC, `plane` is 1.
struct strides {
  index_t batch = 0;
  index_t plane = 0;
  index_t row = 0;
  index_t pixel = 0;

  OPKILN_BY_FLAGS friend constexpr bool operator==(const strides&, const strides&) = default;
};

/// For a view whose only gaps are at the ends of its rows, as in a camera's frame or a `cv::Mat`.
struct row_stride {
  OPKILN_BY_FLAGS constexpr explicit row_stride(index_t count) : elements(count) {}

  index_t elements;  ///< From one row to the next.
};

/// A height and a width: `3`, `{3, 5}`, or left out.
struct size2 {
  index_t h = left_out;
  index_t w = left_out;

  OPKILN_BY_FLAGS constexpr size2() = default;
  OPKILN_BY_FLAGS constexpr size2(index_t both) : h(both), w(both) {}
  OPKILN_BY_FLAGS constexpr size2(index_t height, index_t width) : h(height), w(width) {}

  /// False when left out.
  OPKILN_BY_FLAGS constexpr explicit operator bool() const {
    return h != left_out || w != left_out;
  }
  OPKILN_BY_FLAGS friend constexpr bool operator==(const size2&, const size2&) = default;

 private:
  static constexpr index_t left_out = std::numeric_limits<index_t>::min();
};

/// Padding of an image: `1`, `{vertical, horizontal}` or `{top, left, bottom, right}`.
struct padding {
  index_t top = 0;
  index_t left = 0;
  index_t bottom = 0;
  index_t right = 0;

  OPKILN_BY_FLAGS constexpr padding() = default;
  OPKILN_BY_FLAGS constexpr padding(index_t all) : padding(all, all) {}
  OPKILN_BY_FLAGS constexpr padding(index_t vertical, index_t horizontal)
      : padding(vertical, horizontal, vertical, horizontal) {}
  OPKILN_BY_FLAGS constexpr padding(index_t above, index_t before, index_t below, index_t after)
      : top(above), left(before), bottom(below), right(after) {}

  OPKILN_BY_FLAGS friend constexpr bool operator==(const padding&, const padding&) = default;
};

}  // namespace opkiln
