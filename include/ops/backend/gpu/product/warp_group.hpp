// The arithmetic of the tiled product. Both factors lie in shared memory as lines of words: a line
// holds one step of the sum for all of a tile's rows, and a word one float, two halves or four
// bytes.
//
// A warp group is 32 threads, eight down by four across, whatever the warp's size. Each thread sums
// quads of four rows by four columns.
#pragma once

#include <ops/backend/gpu/conv/codes.hpp>
#include <ops/backend/gpu/launch.hpp>
#include <ops/backend/gpu/long_sums.hpp>

namespace opkiln::detail::OPKILN_GPU {

inline constexpr int product_lines = 16;

// Eight words more than the rows keep four neighbouring lines in different banks.
OPKILN_HOST_DEVICE constexpr int line_pitch(int rows) { return rows + 8; }

template <int Quads, int GroupsDown, int GroupsAcross>
struct product_tile {
  static constexpr int quads = Quads;  // Of one thread, down and across.
  static constexpr int rows = 32 * Quads * GroupsDown;
  static constexpr int columns = 16 * Quads * GroupsAcross;
  static constexpr int threads = 32 * GroupsDown * GroupsAcross;
  static constexpr int groups_down = GroupsDown;
  static constexpr bool has_room_for_totals = Quads == 1;
};
using wide_tile = product_tile<2, 2, 2>;    // 128 by 64.
using narrow_tile = product_tile<1, 2, 1>;  // 64 by 16.

template <class Element>
OPKILN_DEVICE sum_of<Element> add_products(word a, word b, sum_of<Element> sum) {
  if constexpr (is_code<Element>) {
    return dot_bytes(a, b, sum);
  } else if constexpr (std::is_same_v<Element, unsigned_byte>) {
    return dot_unsigned_bytes(a, b, sum);
  } else {
    struct elements {
      Element each[per_word<Element>];
    };
    OPKILN_UNROLL
    for (int i = 0; i < per_word<Element>; ++i) {
      const Element left = same_bits_as<elements>(a).each[i];
      const Element right = same_bits_as<elements>(b).each[i];
      if constexpr (is_integer<Element>) {
        sum += static_cast<word>(left * right);
      } else {
        sum += widen(left) * widen(right);
      }
    }
    return sum;
  }
}

template <class Element>
inline constexpr bool suits_matrix_cores =
    per_word<Element> > 1 && !std::is_same_v<Element, std::int16_t>;

template <class Element, class Tile>
class warp_group_sums {
  using sum = sum_of<Element>;
  static constexpr int side = 4 * Tile::quads;
  static constexpr int a_pitch = line_pitch(Tile::rows);
  static constexpr int b_pitch = line_pitch(Tile::columns);

 public:
  static constexpr bool adds_in_blocks = !is_integer<Element> && Tile::has_room_for_totals;

  // Threads with none of the tile's `rows` and `columns` rest; on matrix cores, only whole warp
  // groups.
  OPKILN_DEVICE warp_group_sums(int rows, int columns) {
    const bool together = uses_matrix_cores();
    works_ = row_of(0) - (together ? 4 * down() : 0) < rows &&
             (together ? warp_group_column() : first_column()) < columns;
  }

  OPKILN_DEVICE void add(const word* a, const word* b) {
    if (!works_) return;
    if constexpr (suits_matrix_cores<Element>) {
      if (uses_matrix_cores()) return add_on_matrix_cores(a, b);
    }
    add_in_registers(a, b);
  }

  OPKILN_DEVICE void end_block() {
    OPKILN_UNROLL
    for (int i = 0; i < side * side; ++i)
      carry_block(totals_[i / side][i % side], sums_[i / side][i % side]);
  }
  OPKILN_DEVICE void add_totals() {
    OPKILN_UNROLL
    for (int i = 0; i < side * side; ++i) sums_[i / side][i % side] += totals_[i / side][i % side];
  }

  // Into a line for each row, or for each column.
  template <int Pitch>
  OPKILN_DEVICE void store_rows(sum* to) const {
    OPKILN_UNROLL
    for (int i = 0; i < side; ++i) {
      OPKILN_UNROLL
      for (int j = 0; j < side; j += 4) {
        stage_quad(to + (row_of(i) * Pitch) + first_column() + j,
                   {{sums_[i][j], sums_[i][j + 1], sums_[i][j + 2], sums_[i][j + 3]}});
      }
    }
  }
  template <int Pitch>
  OPKILN_DEVICE void store_columns(sum* to) const {
    OPKILN_UNROLL
    for (int j = 0; j < side; ++j) {
      OPKILN_UNROLL
      for (int i = 0; i < side; i += 4) {
        stage_quad(to + ((first_column() + j) * Pitch) + row_of(i),
                   {{sums_[i][j], sums_[i + 1][j], sums_[i + 2][j], sums_[i + 3][j]}});
      }
    }
  }

 private:
  OPKILN_DEVICE static bool uses_matrix_cores() {
    return suits_matrix_cores<Element> && has_matrix_cores();
  }
  OPKILN_DEVICE static int down() { return thread_index() % 32 / 4; }
  OPKILN_DEVICE static int across() { return thread_index() % 4; }
  OPKILN_DEVICE static int warp_group_column() {
    return thread_index() / 32 / Tile::groups_down * 4 * side;
  }
  OPKILN_DEVICE static int first_column() { return warp_group_column() + (across() * side); }
  OPKILN_DEVICE static int row_of(int i) {
    return (thread_index() / 32 % Tile::groups_down * 8 * side) + (i / 4 * 32) + (down() * 4) +
           (i % 4);
  }

  OPKILN_DEVICE void add_in_registers(const word* a, const word* b) {
    constexpr int lines_unrolled = per_word<Element> == 1 ? 4 : 2;
    OPKILN_ROLLED
    for (int first = 0; first < product_lines; first += lines_unrolled) {
      OPKILN_UNROLL
      for (int i = 0; i < lines_unrolled; ++i) {
        add_line(a + ((first + i) * a_pitch), b + ((first + i) * b_pitch));
      }
    }
  }

  OPKILN_DEVICE void add_line(const word* a, const word* b) {
    quad<word> left[Tile::quads];
    quad<word> right[Tile::quads];
    OPKILN_UNROLL
    for (int q = 0; q < Tile::quads; ++q) {
      left[q] = staged_quad(a + row_of(4 * q));
      right[q] = staged_quad(b + first_column() + (4 * q));
    }
    OPKILN_UNROLL
    for (int i = 0; i < side; ++i) {
      OPKILN_UNROLL
      for (int j = 0; j < side; ++j) {
        sums_[i][j] = add_products<Element>(left[i / 4][i % 4], right[j / 4][j % 4], sums_[i][j]);
      }
    }
  }

  // `multiply_fragments` is PTX's mma.sync, of 16 rows by 8 columns by 8 words. The thread at
  // (down d, across t) gives a = words t, t, t + 4, t + 4 of rows d, d + 8, d, d + 8, and b = words
  // t and t + 4 of column d. It gets columns 2t and 2t + 1 of row d, then of row d + 8.
  // Which of our rows and columns play those parts is free. They are chosen so that the fragments
  // load as vectors, and each thread ends up with the same sums as without matrix cores.
  OPKILN_DEVICE void add_on_matrix_cores(const word* a, const word* b) {
    constexpr int half = side / 2;
    using columns = word_vector<half>;
    OPKILN_UNROLL
    for (int first = 0; first < product_lines; first += 8) {
      const word* const a_line = a + ((first + across()) * a_pitch);
      const word* const b_line =
          b + ((first + across()) * b_pitch) + warp_group_column() + (down() * half);
      const columns b_early = *reinterpret_cast<const columns*>(b_line);
      const columns b_late = *reinterpret_cast<const columns*>(b_line + (4 * b_pitch));
      OPKILN_UNROLL
      for (int q = 0; q < Tile::quads; ++q) {
        const quad<word> early = staged_quad(a_line + row_of(4 * q));
        const quad<word> late = staged_quad(a_line + (4 * a_pitch) + row_of(4 * q));
        OPKILN_UNROLL
        for (int pair = 0; pair < 4; pair += 2) {
          sum(&upper)[side] = sums_[(4 * q) + pair];
          sum(&lower)[side] = sums_[(4 * q) + pair + 1];
          OPKILN_UNROLL
          for (int j = 0; j < half; ++j) {
            quad<sum> four{{upper[j], upper[half + j], lower[j], lower[half + j]}};
            multiply_fragments(Element{},
                               {{early[pair], early[pair + 1], late[pair], late[pair + 1]}},
                               {b_early.each[j], b_late.each[j]}, four);
            upper[j] = four[0];
            upper[half + j] = four[1];
            lower[j] = four[2];
            lower[half + j] = four[3];
          }
        }
      }
    }
  }

  sum sums_[side][side]{};
  float totals_[adds_in_blocks ? side : 1][side]{};
  bool works_;
};

}  // namespace opkiln::detail::OPKILN_GPU
