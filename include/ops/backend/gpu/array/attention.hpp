// attention. A block takes 32 queries and 64 channels, and goes through the keys 64 at a time. It
// keeps each query's largest score so far, and scales its sums down when that grows. A thread has
// four queries, by four keys and then by four channels.
#pragma once

#include <cstddef>

#include <ops/attention.hpp>
#include <ops/backend/gpu/array/walk.hpp>
#include <ops/backend/gpu/long_sums.hpp>

namespace opkiln::detail::OPKILN_GPU {

template <class Element, bool HasMask>
struct attention_job {
  static constexpr int threads = 128;
  static constexpr int resident = 2;
  static constexpr int tile_queries = 32;
  static constexpr int side = 64;  // Of a tile's keys, depths and channels.
  static constexpr int threads_across = side / 4;
  static constexpr int narrow_pitch = tile_queries + 4;
  static constexpr int wide_pitch = side + 4;
  using square = float[4][4];

  // A line of each holds one term of the sums: of the scores, and then of the outputs.
  struct alignas(16) storage {
    float queries[side * narrow_pitch];
    float weights[side * narrow_pitch];
    float keys_or_values[side * wide_pitch];
  };

  // A thread's sums, each in blocks of one tile.
  struct long_sums {
    square totals{};
    square blocks{};

    OPKILN_DEVICE void add(const float* narrow, const float* wide, int terms) {
      narrow += 4 * (thread_index() / threads_across);
      wide += 4 * (thread_index() % threads_across);
      for (int k = 0; k < terms; ++k) {
        const quad<float> left = staged_quad(narrow + (k * narrow_pitch));
        const quad<float> right = staged_quad(wide + (k * wide_pitch));
        OPKILN_UNROLL
        for (int i = 0; i < 16; ++i) blocks[i / 4][i % 4] += left[i / 4] * right[i % 4];
      }
      OPKILN_UNROLL
      for (int i = 0; i < 16; ++i) carry_block(totals[i / 4][i % 4], blocks[i / 4][i % 4]);
    }
    [[nodiscard]] OPKILN_DEVICE float at(int i, int j) const { return totals[i][j] + blocks[i][j]; }
  };

  std::byte* data[5];
  matrix_steps steps[5];
  index_t queries;
  index_t keys;
  index_t depth;
  index_t channels;
  float scale;
  bool zeroes_nan_rows;
  divider channel_tiles;
  divider query_tiles;
  device_walk<5> batch;

  // One matrix of an array.
  struct matrix {
    std::byte* first;
    matrix_steps step;

    [[nodiscard]] OPKILN_DEVICE Element& operator()(index_t y, index_t x) const {
      return *element_at<Element>(first, (y * step.row) + (x * step.column));
    }
  };

  // `Rows` by `side` elements from (top, left) on, with zeros outside the matrix. Neighbouring
  // threads read neighbouring columns, and write them `column_pitch` apart.
  template <int Rows>
  OPKILN_DEVICE static void stage(const matrix& from, index_t top, index_t left, index_t rows,
                                  index_t columns, float* to, int row_pitch, int column_pitch) {
    const int x = thread_index() % side;
    for (int y = thread_index() / side; y < Rows; y += threads / side) {
      const bool is_there = top + y < rows && left + x < columns;
      to[(y * row_pitch) + (x * column_pitch)] = is_there ? widen(from(top + y, left + x)) : 0;
    }
  }

  [[nodiscard]] OPKILN_DEVICE long_sums products(const matrix& query, const matrix& key,
                                                 index_t top, index_t first_key,
                                                 storage& shared) const {
    long_sums sums;
    OPKILN_ROLLED
    for (index_t k = 0; k < depth; k += side) {
      barrier();
      if (first_key == 0 || depth > side)
        stage<tile_queries>(query, top, k, queries, depth, shared.queries, 1, narrow_pitch);
      stage<side>(key, first_key, k, keys, depth, shared.keys_or_values, 1, wide_pitch);
      barrier();
      sums.add(shared.queries, shared.keys_or_values, static_cast<int>(lesser(depth - k, side)));
    }
    return sums;
  }

  // Turns one query's scores into weights. Gives the factor for what has been summed before.
  OPKILN_DEVICE static float weigh(quad<float>& scores, float& most) {
    float raised = fmaxf(fmaxf(fmaxf(scores[0], scores[1]), fmaxf(scores[2], scores[3])), most);
    OPKILN_UNROLL
    for (int mask = 1; mask < threads_across; mask *= 2)
      raised = fmaxf(raised, shuffle_xor(raised, mask));
    // While all keys are masked, the difference of two infinities would be NaN.
    const float base = raised == -__builtin_inff() ? 0 : raised;
    const float factor = expf(most - base);
    most = raised;
    OPKILN_UNROLL
    for (int j = 0; j < 4; ++j) scores[j] = expf(scores[j] - base);
    return factor;
  }

  OPKILN_DEVICE void run(index_t task) const {
    const index_t left = side * channel_tiles.take(task);
    const index_t top = tile_queries * query_tiles.take(task);
    const lanes<index_t, 5> offsets = batch.offsets_of(task);
    const auto array = [&](int i) { return matrix{data[i] + offsets[i], steps[i]}; };
    storage& shared = *shared_at<storage>(0);
    const int row = 4 * (thread_index() / threads_across);
    const int column = 4 * (thread_index() % threads_across);
    quad<float> most = repeated(-__builtin_inff());
    running_sum totals[4];
    long_sums outputs;
    OPKILN_ROLLED
    for (index_t first = 0; first < keys; first += side) {
      const long_sums dots = products(array(1), array(2), top, first, shared);
      barrier();
      stage<side>(array(3), first, left, keys, channels, shared.keys_or_values, wide_pitch, 1);
      OPKILN_UNROLL
      for (int i = 0; i < 4; ++i) {
        quad<float> scores;
        OPKILN_UNROLL
        for (int j = 0; j < 4; ++j) {
          const index_t key = first + column + j;
          scores[j] = key < keys ? dots.at(i, j) * scale : -__builtin_inff();
          if (HasMask && key < keys && top + row + i < queries)
            scores[j] += widen(array(4)(top + row + i, key));
        }
        const float factor = weigh(scores, most[i]);
        totals[i] = {totals[i].total * factor, totals[i].dropped * factor};
        totals[i].add((scores[0] + scores[1]) + (scores[2] + scores[3]));
        OPKILN_UNROLL
        for (int j = 0; j < 4; ++j) {
          outputs.totals[i][j] *= factor;
          outputs.blocks[i][j] *= factor;
          shared.weights[((column + j) * narrow_pitch) + row + i] = scores[j];
        }
      }
      barrier();
      outputs.add(shared.weights, shared.keys_or_values,
                  static_cast<int>(lesser(keys - first, side)));
    }
    OPKILN_UNROLL
    for (int i = 0; i < 4; ++i) {
      const float total = sum_of_lanes(totals[i].value(), 1, threads_across);
      OPKILN_UNROLL
      for (int j = 0; j < 4; ++j) {
        if (top + row + i >= queries || left + column + j >= channels) continue;
        array(0)(top + row + i, left + column + j) =
            narrowed<Element>(zeroes_nan_rows && !(total > 0) ? 0 : outputs.at(i, j) / total);
      }
    }
  }

  static status start(const device_array_call& call) {
    const auto& spec = call.spec_as<attention_spec>();
    attention_job job{{},
                      {},
                      spec.queries,
                      spec.keys,
                      spec.depth,
                      spec.channels,
                      spec.scale,
                      spec.zeroes_nan_rows,
                      divide_up(spec.channels, side),
                      divide_up(spec.queries, tile_queries),
                      device_walk<5>(spec.batch.ref())};
    for (int i = 0; i < (HasMask ? 5 : 4); ++i) {
      job.data[i] = call.data[i];
      job.steps[i] = spec.steps[i];
    }
    return launch(job, job.batch.cells() * job.query_tiles.size() * job.channel_tiles.size(),
                  call.workers.stream, sizeof(storage));
  }
};

template <class Config, class Dtype, bool HasMask>
constexpr void prepare(attention_op<Dtype, HasMask> /*operation*/,
                       device_array_spec<attention_spec>& spec) {
  spec.run = &attention_job<storage_t<Dtype>, HasMask>::start;
}

}  // namespace opkiln::detail::OPKILN_GPU
