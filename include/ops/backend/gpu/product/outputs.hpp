// Where the results of a product go when they are activations: its columns are a group's channels.
#pragma once

#include <ops/backend/gpu/conv/finisher.hpp>
#include <ops/backend/gpu/product/product.hpp>

namespace opkiln::detail::OPKILN_GPU {

// How many of a group's channels, up to `most`, are adjacent and aligned.
inline index_t aligned_group_channels(const tensor& viewed, index_t group_channels, index_t most) {
  return lesser(aligned_channels(viewed, most), group_channels & -group_channels);
}

template <class Src, class Dst>
struct product_outputs {
  finisher<Src, Dst> finish;
  index_t group_channels;
  index_t padding_lanes;
  index_t width;  // Rows of the product that are neighbours in one row of the image, or 0.
  result_order order;
  bool stores_quads;

  product_outputs(const conv_call& call, bool rows_are_pixels)
      : finish(call),
        group_channels(call.dst.size.c / call.spec->geometry.groups),
        padding_lanes(call.dst.padded_channels() - call.dst.size.c),
        width(rows_are_pixels ? call.dst.size.w : 0) {
    const bool groups_start_quads = group_channels % 4 == 0 || call.spec->geometry.groups == 1;
    order.along_rows = !is_interleaved(call.dst) || !groups_start_quads;
    if (!order.along_rows)
      order.adjacent_quads = power_of_two_for(divide_up(call.dst.channel_run(), 4), 32);
    stores_quads =
        finish.is_simple && (order.along_rows ? rows_are_pixels && aligned_pixels(call.dst, 4) == 4
                                              : aligned_channels(call.dst, 4) == 4);
  }

  [[nodiscard]] OPKILN_DEVICE index_t stored_columns(index_t group) const {
    return group_channels + ((group + 1) * group_channels == finish.channels ? padding_lanes : 0);
  }

  // `locate(row)` gives a row's image and pixel.
  template <class Locate>
  OPKILN_DEVICE void store(index_t group, const result_quad<sum_of<Src>>& done,
                           const Locate& locate) const {
    const index_t c = (group * group_channels) + done.column;
    if (stores_quads && c + (order.along_rows ? 1 : 4) <= finish.channels) {
      const auto own = order.along_rows ? finish.constants_of(c) : finish.constants_of_quad(c);
      store_quad(finish.dst.data + done.row_offset + finish.dst.channel_offset(c),
                 finish.simply(load_quad(done.sums), own));
      return;
    }
    // A quad of rows is cut where the image's row ends.
    int count = done.count;
    OPKILN_ROLLED
    for (int first = 0; first < done.count; first += count) {
      place at = locate(done.row + first);
      at.c = c;
      if (order.along_rows) count = static_cast<int>(bounded(width - at.x, 1, done.count - first));
      finish.store(load_some(done.sums + first, 1, count), at,
                   order.along_rows ? along::pixels : along::channels, count);
    }
  }
};

}  // namespace opkiln::detail::OPKILN_GPU
