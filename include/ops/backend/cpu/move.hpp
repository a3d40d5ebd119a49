// Data movement by element size, shared by relayout, rotate and the convolutions' staging.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <ops/backend/cpu/simd.hpp>
#include <ops/detail/core/tensor.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

// As a block size: all of a pixel's channels are adjacent.
inline constexpr int all_channels = 0;

// All that CPU kernels need of a layout at compile time. The axis order is in the strides.
template <class Layout>
inline constexpr int block_of =
    layout(Layout{}).is_channels_last() ? all_channels : Layout::info.block;

// Some channels of a rectangle of one image.
struct patch {
  index_t n;
  index_t c;
  index_t y;
  index_t x;
  index_t channels;
  index_t rows;
  index_t columns;

  [[nodiscard]] constexpr index_t pixels() const { return rows * columns; }

  // Calls `visit(part, pixels before it)` on parts of at most `most` pixels, in order.
  template <class Visit>
  void for_each_part(index_t most, const Visit& visit) const {
    if (pixels() == 0) return;
    const bool fits = pixels() <= most;
    const index_t width = fits ? columns : even_share(columns, most);
    const index_t height = fits ? rows : width < columns ? 1 : even_share(rows, most / width);
    for (index_t top = 0; top < rows; top += height) {
      for (index_t left = 0; left < columns; left += width) {
        visit(patch{n, c, y + top, x + left, channels, lesser(height, rows - top),
                    lesser(width, columns - left)},
              (top * columns) + left);
      }
    }
  }

  void join_rows_if_adjoining(const tensor& whole) {
    if (whole.step.row != columns * whole.step.pixel) return;
    columns *= rows;
    rows = 1;
  }
};

// Scratch that holds a patch. Its steps count elements.
struct packed_pixels {
  std::byte* data;
  index_t pixel;
  index_t row;

  packed_pixels(void* first, index_t pixel_step, index_t row_step)
      : data(static_cast<std::byte*>(first)), pixel(pixel_step), row(row_step) {}
  // Without gaps between the rows.
  packed_pixels(void* first, index_t pixel_step, const patch& part)
      : packed_pixels(first, pixel_step, part.columns * pixel_step) {}
};

using patch_mover = void (*)(const tensor&, patch, const packed_pixels&);

}  // namespace opkiln::detail::inline OPKILN_FLAGS

#define OPKILN_KERNEL_FILE <ops/backend/cpu/move/all.inc>
#include <ops/backend/cpu/isa/for_each.inc>
