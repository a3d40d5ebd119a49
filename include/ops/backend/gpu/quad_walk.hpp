// The order in which threads cover a tensor: some adjacent quads of channels, then a row, then the
// other channels, then strips of rows.
#pragma once

#include <ops/backend/gpu/divider.hpp>
#include <ops/backend/gpu/tensor.hpp>

namespace opkiln::detail::OPKILN_GPU {

struct quad_walk {
  divider adjacent;
  divider width;
  divider runs;
  divider strips;
  int unit;  // The channels of one thread: a quad, or several.

  quad_walk(const tensor& viewed, index_t strip_count, int channels = 4)
      : width(viewed.size.w), strips(strip_count), unit(channels) {
    // About 256 bytes of a pixel: more would leave a block too few pixels to share their inputs.
    const index_t units =
        even_share(divide_up(viewed.channel_run(), unit), 2048 / (unit * viewed.bits));
    adjacent = units;
    runs = divide_up(viewed.padded_channels(), unit * units);
  }

  [[nodiscard]] index_t items(index_t batch) const {
    return batch * strips.size() * runs.size() * width.size() * adjacent.size();
  }
  // Its `y` counts strips. Its `c` may be past the last channel.
  [[nodiscard]] OPKILN_DEVICE place locate(index_t item) const {
    const index_t within = adjacent.take(item);
    const index_t x = width.take(item);
    const index_t run = runs.take(item);
    const index_t strip = strips.take(item);
    return {item, unit * ((run * adjacent.size()) + within), strip, x};
  }
};

}  // namespace opkiln::detail::OPKILN_GPU
