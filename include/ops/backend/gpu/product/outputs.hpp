// Where the results of a product go when they are activations: its columns are a group's channels.
#pragma once

#include <ops/backend/gpu/conv/finisher.hpp>
#include <ops/backend/gpu/product/product.hpp>

namespace opkiln::detail::OPKILN_GPU {

// How many of a group's channels, up to `most`, are adjacent and aligned.
inline index_t aligned_group_channels(const tensor& viewed, index_t group_channels, index_t most) {
  return common_power_of_two({aligned_channels(viewed, most), group_channels});
}

template <class Src, class Dst, class Epilogue>
struct product_outputs {
  using sum = sum_of<Src>;
  using constants = typename finisher<Src, Dst, Epilogue>::constants;
  static constexpr int vector_quads = per_vector<Dst> / 4;

  finisher<Src, Dst, Epilogue> finish;
  index_t group_channels;
  index_t padding_lanes;
  index_t width;  // Rows of the product that are neighbours in one row of the image, or 0.
  result_order order;
  bool stores_quads;
  bool stores_vectors;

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
    stores_vectors =
        order.along_rows
            ? rows_are_pixels && finish.takes_vectors(call, aligned_pixels)
            : group_channels % per_vector<Dst> == 0 && finish.takes_vectors(call, aligned_channels);
    if (stores_vectors) order.thread_quads = vector_quads;
  }

  OPKILN_DEVICE void store_vectors(index_t first_channel, const result_strand<sum>& strand) const {
    const index_t c = first_channel + strand.left + strand.at;
    constants own[vector_quads]{};
    OPKILN_UNROLL
    for (int q = 0; q < vector_quads; ++q) {
      if (!order.along_rows) own[q] = finish.constants_of_quad(c + (4 * q));
    }
    strand.template for_each_vector<vector_quads>(
        order.along_rows, [&](index_t column, index_t row_offset, const auto& sums) {
          if (order.along_rows) {
            own[0] = finish.constants_of(first_channel + column);
            OPKILN_UNROLL
            for (int q = 1; q < vector_quads; ++q) own[q] = own[0];
          }
          finish.store_vector(sums, own,
                              row_offset + finish.dst.channel_offset(first_channel + column));
        });
  }

  [[nodiscard]] OPKILN_DEVICE index_t stored_columns(index_t group) const {
    return group_channels + ((group + 1) * group_channels == finish.channels ? padding_lanes : 0);
  }

  // `locate(row)` gives a row's image and pixel.
  template <class Locate>
  OPKILN_DEVICE void store(index_t group, const result_strand<sum>& strand,
                           const Locate& locate) const {
    const index_t first_channel = group * group_channels;
    const index_t c = first_channel + strand.left + strand.at;
    if (stores_vectors) {
      store_vectors(first_channel, strand);
    } else if (stores_quads && order.along_rows) {
      // Only NCHW has quads of pixels.
      strand.for_each(true, [&](const result_quad<sum>& done) {
        const index_t own = first_channel + done.column;
        store_quad(finish.dst.data + done.row_offset + (own * finish.dst.step.plane),
                   finish.simply(done.sums, finish.constants_of(own)));
      });
    } else if (stores_quads && c + 4 <= finish.channels) {
      const auto own = finish.constants_of_quad(c);
      Dst* const channel = finish.dst.data + finish.dst.channel_offset(c);
      strand.for_each(false, [&](const result_quad<sum>& done) {
        store_quad(channel + done.row_offset, finish.simply(done.sums, own));
      });
    } else {
      strand.for_each(order.along_rows, [&](const result_quad<sum>& done) {
        store_in_pieces(
            done.sums, strand.count,
            [&](int lane) {
              place at = locate(done.row + (order.along_rows ? lane : 0));
              at.c = first_channel + done.column;
              return at;
            },
            order.along_rows ? along::pixels : along::channels);
      });
    }
  }

  // A quad is cut where a row of the image ends, and into single channels if it may leave its
  // block.
  template <class PlaceOfLane>
  OPKILN_DEVICE void store_in_pieces(quad<sum> sums, int lanes, const PlaceOfLane& place_of,
                                     along way) const {
    int count = lanes;
    OPKILN_ROLLED
    for (int first = 0; first < lanes; first += count) {
      const place at = place_of(first);
      if (order.along_rows) count = static_cast<int>(bounded(width - at.x, 1, lanes - first));
      finish.store(sums, at, way, count);
      OPKILN_ROLLED
      for (int i = 0; i < count && first + count < lanes; ++i) sums = {{sums[1], sums[2], sums[3]}};
    }
  }
};

}  // namespace opkiln::detail::OPKILN_GPU
