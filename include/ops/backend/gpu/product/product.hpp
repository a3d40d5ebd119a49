// The tiled product behind conv1x1, local and their gradients: for each entry of a batch,
// `result[row, column]` is the sum over depth of `a[row, depth] * b[column, depth]`.
//
// A problem has
//   element                      what the factors are made of
//   a, b                         two `factor`s
//   rows, columns, entries       the extents
//   longest_sum()                on the host, the most depth of any entry
//   entry entry_at(index)        something with `first_depth`, `last_depth` and `stored_columns`
//   a_row, a_depth, b_row, b_depth, result_row   (entry, index) to an offset, or `absent`.
//                                The first two may give a `window_place` instead.
//   order                        a `result_order`
//   store(entry, result_strand)
//   needs_more_registers         optional: fewer wide tiles share a multiprocessor
#pragma once

#include <utility>

#include <ops/backend/gpu/divider.hpp>
#include <ops/backend/gpu/product/factor.hpp>

namespace opkiln::detail::OPKILN_GPU {

// How results lie in memory, so that neighbouring threads store neighbouring quads.
struct result_order {
  bool along_rows = false;  // A quad is four rows of one column, not four columns of one row.
  int adjacent_quads = 32;  // A power of two.
  int thread_quads = 1;     // So many of those go to one thread.
};

template <class Sum>
struct result_quad {
  index_t row;
  index_t column;
  index_t row_offset;
  quad<Sum> sums;
};

// One thread's results: the quads at one place in some lines of a tile.
template <class Sum>
struct result_strand {
  index_t top;
  index_t left;
  int at;
  int count;  // The lanes of each quad that exist.
  int first_line;
  int last_line;
  int lines_apart;
  int pitch;
  const index_t* row_offsets;
  const Sum* sums;

  template <class Visit>
  OPKILN_DEVICE void for_each(bool along_rows, const Visit& visit) const {
    OPKILN_ROLLED
    for (int line = first_line; line < last_line; line += lines_apart) {
      const int row = along_rows ? at : line;
      visit(result_quad<Sum>{top + row, left + (along_rows ? line : at), row_offsets[row],
                             staged_quad(sums + (line * pitch) + at)});
    }
  }

  // With `Quads` for each thread: `visit(column, row_offset, quads)`.
  template <int Quads, class Visit>
  OPKILN_DEVICE void for_each_vector(bool along_rows, const Visit& visit) const {
    OPKILN_ROLLED
    for (int line = first_line; line < last_line; line += lines_apart) {
      quad<Sum> all[Quads];
      OPKILN_UNROLL
      for (int q = 0; q < Quads; ++q) all[q] = staged_quad(sums + (line * pitch) + at + (4 * q));
      visit(left + (along_rows ? line : at), row_offsets[along_rows ? at : line], all);
    }
  }
};

// For results whose columns are adjacent.
template <class Dst>
OPKILN_DEVICE void store_plainly(const result_strand<float>& strand, Dst* matrix) {
  strand.for_each(false, [&](const result_quad<float>& done) {
    store_some(matrix + done.row_offset + done.column, 1, strand.count, narrowed<Dst>(done.sums));
  });
}

template <class Problem, class Tile>
struct tiled_product {
  static constexpr int threads = Tile::threads;
  using element = typename Problem::element;
  using entry = typename Problem::entry;
  using sum = sum_of<element>;
  using a_place = decltype(std::declval<Problem>().a_row(std::declval<entry>(), 0));
  // A wide tile of floats leaves no registers for the longer entries of the local layer.
  static constexpr bool is_crowded =
      (per_word<element> == 1 && sizeof(entry) > 5 * sizeof(index_t)) ||
      requires { Problem::needs_more_registers; };
  static constexpr int resident = Tile::quads == 1 ? 8 : is_crowded ? 2 : 3;
  static constexpr int step_depth = product_lines * per_word<element>;

  // Shared memory. The factors and their depths have two buffers each: one is read while the other
  // is filled. The results take the factors' place.
  struct alignas(16) storage {
    a_place a_rows[Tile::rows];
    index_t b_rows[Tile::columns];
    index_t result_rows[Tile::rows];
    a_place a_depths[2 * threads];
    index_t b_depths[2 * threads];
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
    shared.a_rows[i] = has_row ? problem.a_row(own, top + i) : nowhere<a_place>();
    shared.result_rows[i] = has_row ? problem.result_row(own, top + i) : absent;
    if (i >= Tile::columns) return;
    shared.b_rows[i] = left + i < problem.columns ? problem.b_row(own, left + i) : absent;
  }

  // One for each thread, which is enough for one step or more.
  OPKILN_DEVICE void list_depths(const entry& own, index_t first, storage& shared) const {
    const index_t depth = own.first_depth + first + thread_index();
    const int slot = static_cast<int>(first & threads) + thread_index();
    shared.a_depths[slot] =
        depth < own.last_depth ? problem.a_depth(own, depth) : nowhere<a_place>();
    shared.b_depths[slot] = depth < own.last_depth ? problem.b_depth(own, depth) : absent;
  }

  // Each round loads one step while it sums the one before, and lists depths ahead of both.
  OPKILN_DEVICE void multiply(const entry& own, storage& shared,
                              warp_group_sums<element, Tile>& sums) const {
    factor_loader<element, Tile::rows, threads, a_place> a(problem.a, shared.a_rows);
    factor_loader<element, Tile::columns, threads> b(problem.b, shared.b_rows);
    const index_t depth = own.last_depth - own.first_depth;
    constexpr bool adds_in_blocks = warp_group_sums<element, Tile>::adds_in_blocks;
    OPKILN_ROLLED
    for (index_t step = -step_depth; step < depth + step_depth; step += step_depth) {
      const bool loads = step >= 0 && step < depth;
      const auto slot = static_cast<int>(step & ((2 * threads) - 1));
      const int filled = slot / step_depth % 2;
      if (loads) {
        a.fetch(shared.a_depths + slot);
        b.fetch(shared.b_depths + slot);
      }
      const index_t next = step + step_depth;
      if (next < depth && next % threads == 0) list_depths(own, next, shared);
      if (step > 0) sums.add(shared.factors[1 - filled].a, shared.factors[1 - filled].b);
      if (loads) {
        a.commit(shared.a_depths + slot, shared.factors[filled].a);
        b.commit(shared.b_depths + slot, shared.factors[filled].b);
      }
      if constexpr (adds_in_blocks) {
        static_assert(terms_per_block % step_depth == 0);
        if (step % terms_per_block == 0) sums.end_block();
      }
      barrier();
    }
    if constexpr (adds_in_blocks) sums.add_totals();
  }

  // Through shared memory, so that the stores are coalesced in any layout.
  OPKILN_DEVICE void drain(const entry& own, index_t top, index_t left, storage& shared,
                           const warp_group_sums<element, Tile>& sums) const {
    const bool along_rows = problem.order.along_rows;
    const int length = along_rows ? Tile::rows : Tile::columns;
    if (along_rows) {
      sums.template store_columns<Tile::rows + 4>(shared.results);
    } else {
      sums.template store_rows<Tile::columns + 4>(shared.results);
    }
    barrier();
    const auto rows = static_cast<int>(lesser(problem.rows - top, Tile::rows));
    const auto columns = static_cast<int>(lesser(own.stored_columns - left, Tile::columns));
    const int width = 4 * problem.order.thread_quads;
    const int adjacent = static_cast<int>(lesser(4 * problem.order.adjacent_quads, length)) / width;
    const int last_line = along_rows ? columns : rows;
    const int last = along_rows ? rows : columns;
    OPKILN_ROLLED
    for (int at = width * (thread_index() & (adjacent - 1)); at < last; at += width * adjacent) {
      problem.store(own,
                    {top, left, at, lanes_left(last - at), thread_index() / adjacent, last_line,
                     threads / adjacent, length + 4, shared.result_rows, shared.results});
    }
  }

  OPKILN_DEVICE void run(index_t task) const {
    const index_t left = tiles_across.take(task) * Tile::columns;
    const index_t top = tiles_down.take(task) * Tile::rows;
    const entry own = problem.entry_at(task);
    if (left >= own.stored_columns) return;
    storage& shared = *shared_at<storage>(0);
    warp_group_sums<element, Tile> sums(
        static_cast<int>(lesser(problem.rows - top, Tile::rows)),
        static_cast<int>(bounded(problem.columns - left, 0, Tile::columns)));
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

// The bits of a schedule.
inline constexpr unsigned wide_tiles = 1;
inline constexpr unsigned narrow_tiles = 2;
inline constexpr unsigned streamed_tiles = 4;  // See streamed.hpp.

constexpr bool suits_wide_tile(index_t rows, index_t columns) { return rows > 32 && columns > 32; }

template <class Element>
constexpr unsigned tiles_for(index_t rows, index_t columns, index_t depth) {
  const bool needs_totals = !is_integer<Element> && depth > longest_plain_sum;
  return suits_wide_tile(rows, columns) && !needs_totals ? wide_tiles : narrow_tiles;
}

// The last entry stores the most columns: any padding lanes are its own.
template <unsigned Kernels = every_kernel, class Problem>
status start_product(const Problem& problem, index_t padding_lanes,
                     [[maybe_unused]] stream_ref stream) {
  [[maybe_unused]] const index_t stored = problem.columns + padding_lanes;
  [[maybe_unused]] const unsigned tiles =
      tiles_for<typename Problem::element>(problem.rows, problem.columns, problem.longest_sum());
  if constexpr ((Kernels & wide_tiles) != 0) {
    if (tiles == wide_tiles)
      return tiled_product<Problem, wide_tile>::start(problem, stored, stream);
  }
  if constexpr ((Kernels & narrow_tiles) != 0) {
    if (tiles == narrow_tiles)
      return tiled_product<Problem, narrow_tile>::start(problem, stored, stream);
  }
  left_schedule();
}

}  // namespace opkiln::detail::OPKILN_GPU
