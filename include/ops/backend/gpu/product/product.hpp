// The tiled product behind conv1x1, local and their gradients: for each entry of a batch,
// `result[row, column]` is the sum over depth of `a[row, depth] * b[column, depth]`.
//
// A problem has
//   element                      what the factors are made of
//   a, b                         two `factor`s
//   rows, columns, entries       the extents
//   entry entry_at(index)        something with `first_depth`, `last_depth` and `stored_columns`
//   a_row, a_depth, b_row, b_depth, result_row   (entry, index) to an offset, or `absent`
//   order                        a `result_order`
//   store(entry, result_quad)
#pragma once

#include <ops/backend/gpu/divider.hpp>
#include <ops/backend/gpu/product/factor.hpp>

namespace opkiln::detail::OPKILN_GPU {

// How results lie in memory, so that neighbouring threads store neighbouring quads.
struct result_order {
  bool along_rows = false;  // A quad is four rows of one column, not four columns of one row.
  int adjacent_quads = 32;  // A power of two.
};

template <class Sum>
struct result_quad {
  index_t row;
  index_t column;
  int count;
  index_t row_offset;
  const Sum* sums;
};

template <class Problem, class Tile>
struct tiled_product {
  static constexpr int threads = Tile::threads;
  using element = typename Problem::element;
  using entry = typename Problem::entry;
  using sum = sum_of<element>;
  static constexpr int step_depth = product_lines * per_word<element>;

  // Shared memory. The factors and their depths have two buffers each: one is read while the other
  // is filled. The results take the factors' place.
  struct alignas(16) storage {
    index_t a_rows[Tile::rows];
    index_t b_rows[Tile::columns];
    index_t result_rows[Tile::rows];
    index_t depths[2][2 * step_depth];
    struct lines {
      word a[product_lines * line_pitch(Tile::rows)];
      word b[product_lines * line_pitch(Tile::columns)];
    };
    union {
      lines factors[2];
      sum results[Tile::rows * (Tile::columns + 4)];
    };
  };

  Problem problem;
  divider tiles_across;
  divider tiles_down;

  OPKILN_DEVICE void list_rows(const entry& own, index_t top, index_t left, storage& shared) const {
    const int i = thread_index();
    static_assert(Tile::rows == threads);
    const bool has_row = top + i < problem.rows;
    shared.a_rows[i] = has_row ? problem.a_row(own, top + i) : absent;
    shared.result_rows[i] = has_row ? problem.result_row(own, top + i) : absent;
    if (i >= Tile::columns) return;
    shared.b_rows[i] = left + i < problem.columns ? problem.b_row(own, left + i) : absent;
  }

  OPKILN_DEVICE void list_depths(const entry& own, index_t first, index_t* depths) const {
    const int i = thread_index();
    if (i >= step_depth) return;
    const bool inside = first + i < own.last_depth;
    depths[i] = inside ? problem.a_depth(own, first + i) : absent;
    depths[step_depth + i] = inside ? problem.b_depth(own, first + i) : absent;
  }

  // Each round loads one step while it sums the one before, and lists the depths of the next.
  OPKILN_DEVICE void multiply(const entry& own, storage& shared,
                              squad_sums<element, Tile>& sums) const {
    factor_loader<element, Tile::rows, threads> a(problem.a, shared.a_rows);
    factor_loader<element, Tile::columns, threads> b(problem.b, shared.b_rows);
    list_depths(own, own.first_depth, shared.depths[0]);
    barrier();
    int filled = 0;
    OPKILN_ROLLED
    for (index_t depth = own.first_depth; depth < own.last_depth + step_depth;
         depth += step_depth) {
      const bool loads = depth < own.last_depth;
      const index_t* const depths = shared.depths[filled];
      if (loads) {
        a.fetch(depths);
        b.fetch(depths + step_depth);
        list_depths(own, depth + step_depth, shared.depths[1 - filled]);
      }
      if (depth != own.first_depth)
        sums.add(shared.factors[1 - filled].a, shared.factors[1 - filled].b);
      if (loads) {
        a.commit(depths, shared.factors[filled].a);
        b.commit(depths + step_depth, shared.factors[filled].b);
      }
      barrier();
      filled = 1 - filled;
    }
  }

  // Through shared memory, so that the stores are coalesced in any layout.
  OPKILN_DEVICE void drain(const entry& own, index_t top, index_t left, storage& shared,
                           const squad_sums<element, Tile>& sums) const {
    const bool along_rows = problem.order.along_rows;
    const int length = along_rows ? Tile::rows : Tile::columns;
    sums.store(shared.results, length + 4, along_rows);
    barrier();
    const auto rows = static_cast<int>(lesser(problem.rows - top, Tile::rows));
    const auto columns = static_cast<int>(lesser(own.stored_columns - left, Tile::columns));
    const auto adjacent = static_cast<int>(lesser(problem.order.adjacent_quads, length / 4));
    const int last_line = along_rows ? columns : rows;
    const int last = along_rows ? rows : columns;
    OPKILN_ROLLED
    for (int at = 4 * (thread_index() & (adjacent - 1)); at < last; at += 4 * adjacent) {
      OPKILN_ROLLED
      for (int line = thread_index() / adjacent; line < last_line; line += threads / adjacent) {
        const int row = along_rows ? at : line;
        problem.store(own, {top + row, left + (along_rows ? line : at), lanes_left(last - at),
                            shared.result_rows[row], shared.results + (line * (length + 4)) + at});
      }
    }
  }

  OPKILN_DEVICE void run(index_t task) const {
    const index_t left = tiles_across.take(task) * Tile::columns;
    const index_t top = tiles_down.take(task) * Tile::rows;
    const entry own = problem.entry_at(task);
    if (left >= own.stored_columns) return;
    storage& shared = *shared_at<storage>(0);
    squad_sums<element, Tile> sums;
    list_rows(own, top, left, shared);
    multiply(own, shared, sums);
    drain(own, top, left, shared, sums);
  }

  static status start(const Problem& problem, index_t stored_columns, stream_ref stream) {
    static_assert(sizeof(storage) <= most_shared_bytes);
    const tiled_product job{problem, divide_up(stored_columns, Tile::columns),
                            divide_up(problem.rows, Tile::rows)};
    return launch(job, problem.entries * job.tiles_down.size() * job.tiles_across.size(), stream,
                  sizeof(storage));
  }
};

inline bool suits_wide_tile(index_t rows, index_t columns) { return rows > 32 && columns > 32; }

// The last entry stores the most columns: any padding lanes are its own.
template <class Problem>
status start_product(const Problem& problem, index_t padding_lanes, stream_ref stream) {
  const index_t stored = problem.columns + padding_lanes;
  return suits_wide_tile(problem.rows, problem.columns)
             ? tiled_product<Problem, wide_tile>::start(problem, stored, stream)
             : tiled_product<Problem, narrow_tile>::start(problem, stored, stream);
}

}  // namespace opkiln::detail::OPKILN_GPU
