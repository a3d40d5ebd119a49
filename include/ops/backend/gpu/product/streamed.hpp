// A product that stages nothing. A warp group takes 8 pixels by up to 64 outputs, and the weights
// stream past it from the cache. The groups of a block can share out the depth, so a long sum over
// few pixels still fills a GPU. Each thread reads 16 bytes of one pixel's inputs, and no other
// thread reads those: a `Source` may therefore compute them on the spot.
//
// A source has `element`; `vector_at(place, depth)`, which gives them with codes made signed; and
// `resident`, the blocks that leave it registers enough on one multiprocessor.
#pragma once

#include <ops/backend/gpu/conv1x1/pixels.hpp>
#include <ops/backend/gpu/teams.hpp>

namespace opkiln::detail::OPKILN_GPU {

// Matrix cores add plainly, so each group's share must stay within that limit.
inline constexpr index_t longest_streamed_sum = 8 * longest_plain_sum;

// 16 bytes of a pixel from channel `at.c` on. Past the last channel they are zero.
template <class Element>
struct channel_reader {
  device_tensor<const Element> src;
  index_t channels;
  bool reads_vectors;

  explicit channel_reader(const tensor& viewed)
      : src(viewed),
        channels(viewed.size.c),
        reads_vectors(aligned_group_channels(viewed, channels, per_vector<Element>) ==
                      per_vector<Element>) {}

  OPKILN_DEVICE quad<word> operator()(place at) const {
    if (reads_vectors) return load_whole<quad<word>>(src.data + src.offset(at));
    lanes<quad<Element>, per_word<Element>> all{};
    OPKILN_UNROLL
    for (int q = 0; q < per_word<Element>; ++q, at.c += 4) {
      if (at.c < channels) all[q] = src.load(at, along::channels, lanes_left(channels - at.c));
    }
    return same_bits_as<quad<word>>(all);
  }
};

template <class Source, class Dst, class Epilogue>
struct streamed_product {
  using element = typename Source::element;
  using sum = sum_of<element>;
  static constexpr int threads = 256;
  static constexpr int resident = Source::resident;
  static constexpr int groups = threads / 32;
  static constexpr int group_pixels = 8;
  static constexpr int most_columns = 64;
  static constexpr int pitch = most_columns + 4;
  static constexpr int step_depth = 4 * per_vector<element>;

  Source source;
  finisher<element, Dst, Epilogue> finish;
  pixel_axis pixels;
  const element* filter;  // A row of `length` for each output.
  index_t length;
  index_t rows;
  index_t stored_columns;
  int splits = 1;  // The groups that share a sum. A power of two, as is the next.
  int tile_columns = most_columns;
  divider tiles_across{};

  OPKILN_DEVICE static int down() { return thread_index() % 32 / 4; }
  OPKILN_DEVICE static int across() { return thread_index() % 4; }

  [[nodiscard]] OPKILN_DEVICE quad<word> weights_at(index_t output, index_t depth) const {
    return output < finish.channels && depth < length
               ? load_whole<quad<word>>(filter + (output * length) + depth)
               : quad<word>{};
  }

  // `add(inputs, depth)` for each of this thread's vectors. All groups make as many steps, because
  // two of them may be one warp.
  template <class Add>
  OPKILN_DEVICE void for_each_step(const place& at, const Add& add) const {
    const int split = (thread_index() / 32) & (splits - 1);
    OPKILN_ROLLED
    for (index_t first = 0; first < length; first += splits * step_depth) {
      const index_t depth = first + (split * step_depth) + (across() * per_vector<element>);
      add(depth < length ? source.vector_at(at, depth) : quad<word>{}, depth);
    }
  }

  // The weights are the instruction's 16 rows, and the pixels its 8 columns. The order of a sum's
  // terms is free, so a thread's two halves of a vector are the fragments of two instructions.
  OPKILN_DEVICE void sum_on_matrix_cores(const place& at, index_t left, int columns,
                                         sum* results) const {
    quad<sum> sums[most_columns / 16]{};
    for_each_step(at, [&](const quad<word>& in, index_t depth) {
      quad<word> weights[most_columns / 8];
      OPKILN_UNROLL
      for (int i = 0; i < most_columns / 8; ++i)
        weights[i] = 8 * i < columns ? weights_at(left + (8 * i) + down(), depth) : quad<word>{};
      OPKILN_UNROLL
      for (int m = 0; m < most_columns / 16; ++m) {
        if (16 * m >= columns) continue;
        const quad<word>& upper = weights[2 * m];
        const quad<word>& lower = weights[(2 * m) + 1];
        OPKILN_UNROLL
        for (int i = 0; i < 4; i += 2) {
          multiply_fragments(element{}, {{upper[i], lower[i], upper[i + 1], lower[i + 1]}},
                             {in[i], in[i + 1]}, sums[m]);
        }
      }
    });
    OPKILN_UNROLL
    for (int i = 0; i < most_columns / 4; ++i)
      results[(((2 * across()) + (i % 2)) * pitch) + (8 * (i / 2)) + down()] = sums[i / 4][i % 4];
  }

  // A pixel's four threads pass their inputs round, and each has every fourth output.
  OPKILN_DEVICE void sum_in_registers(const place& at, index_t left, int columns,
                                      sum* results) const {
    sum sums[most_columns / 4]{};
    // The totals of floats wait in shared memory, because a source may need the registers.
    sum* const totals = results + (down() * pitch) + across();
    OPKILN_UNROLL
    for (int j = 0; j < most_columns; j += 4) totals[j] = 0;
    for_each_step(at, [&](const quad<word>& own, index_t own_depth) {
      OPKILN_ROLLED
      for (int partner = 0; partner < 4; ++partner) {
        const quad<word> in = shuffled(own, partner);
        const index_t depth = own_depth ^ (partner * per_vector<element>);
        OPKILN_UNROLL
        for (int j = 0; j < most_columns / 4; ++j) {
          if (4 * j >= columns) continue;
          const quad<word> weights = weights_at(left + (4 * j) + across(), depth);
          OPKILN_UNROLL
          for (int i = 0; i < 4; ++i) sums[j] = add_products<element>(in[i], weights[i], sums[j]);
        }
      }
      if constexpr (!is_integer<element>) {
        OPKILN_UNROLL
        for (int j = 0; j < most_columns / 4; ++j) carry_block(totals[4 * j], sums[j]);
      }
    });
    OPKILN_UNROLL
    for (int j = 0; j < most_columns / 4; ++j) totals[4 * j] += sums[j];
  }

  OPKILN_DEVICE void store(index_t top, index_t left, int columns) const {
    const int quads = tile_columns / 4;
    OPKILN_ROLLED
    for (int item = thread_index(); item < groups / splits * group_pixels * quads;
         item += threads) {
      const int row = item / quads;
      const int column = 4 * (item & (quads - 1));
      if (top + row >= rows || column >= columns) continue;
      const int line = (row / group_pixels * splits * group_pixels) + (row % group_pixels);
      quad<sum> total{};
      OPKILN_ROLLED
      for (int split = 0; split < splits; ++split) {
        const quad<sum> part =
            staged_quad(shared_at<sum>(0) + ((line + (split * group_pixels)) * pitch) + column);
        total = {{total[0] + part[0], total[1] + part[1], total[2] + part[2], total[3] + part[3]}};
      }
      place at = pixels.locate(top + row);
      at.c = left + column;
      finish.store(total, at, along::channels, lanes_left(columns - column));
    }
  }

  OPKILN_DEVICE void run(index_t task) const {
    const index_t left = tiles_across.take(task) * tile_columns;
    const index_t top = task * (groups / splits) * group_pixels;
    const int group = thread_index() / 32;
    const auto columns = static_cast<int>(lesser(stored_columns - left, tile_columns));
    const index_t first_row = top + (group / splits * group_pixels);
    const place at = pixels.locate(lesser(first_row + down(), rows - 1));
    sum* const results = shared_at<sum>(0) + (group * group_pixels * pitch);
    if (suits_matrix_cores<element> && has_matrix_cores()) {
      if constexpr (suits_matrix_cores<element>) sum_on_matrix_cores(at, left, columns, results);
    } else {
      sum_in_registers(at, left, columns, results);
    }
    barrier();
    store(top, left, columns);
  }

  static status start(const Source& source, const conv_call& call, const pixel_axis& pixels,
                      index_t length) {
    constexpr index_t enough_blocks = 256;
    streamed_product job{source,
                         finisher<element, Dst, Epilogue>(call),
                         pixels,
                         reinterpret_cast<const element*>(call.filter),
                         length,
                         pixels.size(call.dst.size.n),
                         call.dst.padded_channels()};
    const auto blocks = [&] {
      return divide_up(job.rows, groups / job.splits * group_pixels) *
             divide_up(job.stored_columns, job.tile_columns);
    };
    while (job.splits < groups && job.splits * step_depth < length &&
           (blocks() < enough_blocks || length > job.splits * longest_plain_sum)) {
      job.splits *= 2;
    }
    while (job.tile_columns > 16 && blocks() < enough_blocks / 4) job.tile_columns /= 2;
    job.tiles_across = divide_up(job.stored_columns, job.tile_columns);
    return launch(job, blocks(), call.workers.stream, groups * group_pixels * pitch * sizeof(sum));
  }
};

}  // namespace opkiln::detail::OPKILN_GPU
