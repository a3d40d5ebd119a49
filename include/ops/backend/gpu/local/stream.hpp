// The local layer for small batches, where the time goes into reading the filter. A warp streams
// one site's weights in their own order, a quad of outputs to each lane, and adds up its lanes.
#pragma once

#include <ops/backend/gpu/conv/slices.hpp>
#include <ops/backend/gpu/local/window.hpp>
#include <ops/backend/gpu/long_sums.hpp>

namespace opkiln::detail::OPKILN_GPU {

template <class Element, class Epilogue>
struct local_stream {
  static constexpr int threads = 128;
  static constexpr int resident = 6;
  static constexpr int images = 4;           // That share one pass over the weights.
  static constexpr int items_per_block = 4;  // One for each warp of 32, two for each of 64.

  local_window<Element> window;
  product_outputs<Element, Element, Epilogue> outputs;
  const Element* filter;
  site_grid sites;
  index_t batch;
  int quads_across;  // A power of two. The other lanes take other taps.
  divider column_chunks;
  divider batch_chunks;
  index_t items;

  OPKILN_DEVICE void add_taps(const site& at, index_t n, index_t column, int lane,
                              quad<float> (&sums)[images]) const {
    const int count = lanes_left(window.outputs - column);
    const index_t size = window.size();
    const Element* const weights = filter + (at.index * size * window.outputs) + column;
    const int apart = warp_size() / quads_across;
    for (index_t i = lane / quads_across; i < size; i += apart) {
      const quad<float> four = widen(load_some(weights + (i * window.outputs), 1, count));
      const index_t offset = window.input_offset(at, i);
      OPKILN_UNROLL
      for (int image = 0; image < images; ++image) {
        if (offset < 0 || n + image >= batch) continue;
        const float in = widen(window.src.data[offset + ((n + image) * window.src.step.batch)]);
        OPKILN_UNROLL
        for (int j = 0; j < 4; ++j) sums[image][j] += in * four[j];
      }
    }
  }

  OPKILN_DEVICE void run_warp(index_t item, int lane) const {
    const index_t n = batch_chunks.take(item) * images;
    const index_t column = 4 * ((column_chunks.take(item) * quads_across) + (lane % quads_across));
    const site at = sites.at(item);
    quad<float> sums[images]{};
    if (column < window.outputs) add_taps(at, n, column, lane, sums);
    const int count = lanes_left(outputs.stored_columns(at.group) - column);
    OPKILN_ROLLED
    for (index_t image = n; image < lesser(n + images, batch); ++image) {
      quad<float> totals;
      OPKILN_UNROLL
      for (int j = 0; j < 4; ++j) totals[j] = sum_of_lanes(sums[0][j], quads_across, warp_size());
      OPKILN_UNROLL
      for (int i = 0; i + 1 < images; ++i) sums[i] = sums[i + 1];
      if (lane >= quads_across) continue;
      const index_t c = (at.group * window.outputs) + column;
      outputs.store_in_pieces(
          totals, count, [&](int j) { return place{image, c + j, at.y, at.x}; }, along::channels);
    }
  }

  OPKILN_DEVICE void run(index_t task) const {
    const index_t last = lesser((task + 1) * items_per_block, items);
    OPKILN_ROLLED
    for (index_t item = (task * items_per_block) + (thread_index() / warp_size()); item < last;
         item += threads / warp_size()) {
      run_warp(item, thread_index() % warp_size());
    }
  }

  static int quads_for(index_t group_outputs) {
    return power_of_two_for(divide_up(group_outputs, 4), 16);
  }

  // The lanes of the smaller warp share out a window, and each adds its part plainly.
  static bool suits(const conv_call& call) {
    const conv_geometry& g = call.spec->geometry;
    const index_t lanes = 32 / quads_for(g.group_outputs());
    return call.src.size.n <= 2 * images &&
           g.group_inputs() * g.taps() <= lanes * longest_plain_sum;
  }

  static status start(const conv_call& call) {
    const product_outputs<Element, Element, Epilogue> outputs(call, false);
    const site_grid sites(call.dst.size, call.spec->geometry.groups);
    const int across = quads_for(outputs.group_channels);
    const index_t column_chunks =
        divide_up(outputs.group_channels + outputs.padding_lanes, 4 * across);
    const index_t batch_chunks = divide_up(call.dst.size.n, images);
    const local_stream job{{*call.spec, call.src, false},
                           outputs,
                           reinterpret_cast<const Element*>(call.filter),
                           sites,
                           call.dst.size.n,
                           across,
                           column_chunks,
                           batch_chunks,
                           sites.count * column_chunks * batch_chunks};
    return launch(job, divide_up(job.items, items_per_block), call.workers.stream);
  }
};

}  // namespace opkiln::detail::OPKILN_GPU
