// The size of the tile of depthwise/planes.hpp, and where its three parts lie in shared memory.
#pragma once

#include <ops/backend/gpu/depthwise/weights.hpp>
#include <ops/backend/gpu/tensor.hpp>

namespace opkiln::detail::OPKILN_GPU {

// A thread makes this many outputs of a row, from this many taps at a time.
inline constexpr int strip = 8;

struct plane_tile {
  int planes;
  int rows;
  int columns;  // A multiple of `strip`.
  int lead;     // Staged rows start at a multiple of four pixels, this far before a window.
  int chunks;   // Of taps, in a window's row with its lead.
  int input_rows;
  int input_length;  // In cells: floats or bytes.
  int input_pitch;  // An odd number of a thread's loads, so that threads in a column use all banks.
  int weights_at;   // In bytes.
  int sums_at;
  int bytes;  // Past `most_shared_bytes` if the window is too large for any tile.

  [[nodiscard]] OPKILN_HOST_DEVICE int sum_pitch() const { return columns + 4; }

  plane_tile(const tensor& dst, const window_geometry& g, int cell_bytes, int parts) {
    constexpr index_t outputs_per_block = 4096;
    // Adjacent channels share sectors of memory, which matters unless the window is large.
    const bool few_taps = index_t{g.down.taps} * g.across.taps <= 49;
    const index_t together = few_taps ? lesser(dst.channel_run(), 32 / cell_bytes) : 1;
    index_t width = even_share(dst.size.w, together > 1 ? 32 : 128);
    index_t height =
        even_share(dst.size.h, outputs_per_block / (round_up(width, strip) * together));
    index_t depth = even_share(dst.padded_channels(),
                               lesser(outputs_per_block / (round_up(width, strip) * height), 64));
    while (!arrange(depth, height, width, g, cell_bytes, parts)) {
      index_t& shrunk = depth > 1 ? depth : height >= width || width <= strip ? height : width;
      if (shrunk == 1) break;
      shrunk = divide_up(shrunk, 2);
    }
  }

 private:
  bool arrange(index_t depth, index_t height, index_t width, const window_geometry& g,
               int cell_bytes, int parts) {
    planes = static_cast<int>(depth);
    rows = static_cast<int>(height);
    columns = static_cast<int>(round_up(width, strip));
    lead = static_cast<int>(-g.across.pad & 3);
    chunks = static_cast<int>(divide_up(lead + g.across.taps, strip));
    input_length = (columns * g.across.stride) + (chunks * strip);
    input_pitch = cell_bytes == 4 ? input_length + 4 : input_length | strip;
    const index_t lines =
        ((height - 1) * g.down.stride) + (index_t{g.down.taps - 1} * g.down.dilation) + 1;
    const index_t inputs = round_up(depth * lines * input_pitch * cell_bytes, 16);
    const index_t weights = round_up(depth * parts * g.down.taps * chunks * strip * cell_bytes, 16);
    const index_t all = inputs + weights + (depth * height * sum_pitch() * 4);
    bytes = static_cast<int>(lesser(all, most_shared_bytes + 1));
    input_rows = static_cast<int>(lines);
    weights_at = static_cast<int>(inputs);
    sums_at = static_cast<int>(inputs + weights);
    return all <= most_shared_bytes;
  }
};

// The order in which threads cover the quads of a tile's rows: as they lie in global memory.
struct tile_walk {
  struct position {
    int plane;
    int row;
    int column;

    [[nodiscard]] OPKILN_DEVICE place from(const place& corner) const {
      return {corner.n, corner.c + plane, corner.y + row, corner.x + column};
    }
    // Unsigned factors spare the multiplications their signs.
    [[nodiscard]] OPKILN_DEVICE index_t planar_offset(const strides& step) const {
      return (static_cast<word>(plane) * step.plane) + (static_cast<word>(row) * step.row) +
             static_cast<word>(column);
    }
  };

  tile_divider inner_planes;
  tile_divider quads;
  tile_divider rows;
  int items;

  tile_walk(const tensor& viewed, int plane_count, int row_count, int length)
      : inner_planes(is_interleaved(viewed) ? plane_count : 1),
        quads(length / 4),
        rows(row_count),
        items(plane_count * row_count * (length / 4)) {}

  [[nodiscard]] OPKILN_DEVICE position locate_planar(int item) const {
    const int column = 4 * quads.take(item);
    const int row = rows.take(item);
    return {item, row, column};
  }
  [[nodiscard]] OPKILN_DEVICE position locate(int item) const {
    const int plane = inner_planes.take(item);
    position at = locate_planar(item);
    at.plane += plane;
    return at;
  }
};

// The part of a tile that lies in its tensor.
class tile_region {
 public:
  OPKILN_DEVICE tile_region(const place& corner, const shape& size, int planes)
      : planes_(static_cast<int>(lesser(size.c - corner.c, planes))),
        top_(within(-corner.y)),
        bottom_(within(size.h - corner.y)),
        left_(within(-corner.x)),
        right_(within(size.w - corner.x)) {}

  [[nodiscard]] OPKILN_DEVICE bool has(const tile_walk::position& at) const {
    return at.plane < planes_ && at.row >= top_ && at.row < bottom_ && at.column >= left_ &&
           at.column < right_;
  }

 private:
  OPKILN_DEVICE static int within(index_t i) {
    return static_cast<int>(bounded(i, 0, most_shared_bytes));
  }

  int planes_;
  int top_;
  int bottom_;
  int left_;
  int right_;
};

}  // namespace opkiln::detail::OPKILN_GPU
