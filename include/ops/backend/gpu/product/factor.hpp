// Bringing one factor of the tiled product into shared memory. An element's offset is the sum of
// its row's and its depth's, which come from two tables; so one loader serves every layout and
// operator.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include <ops/backend/gpu/product/warp_group.hpp>

namespace opkiln::detail::OPKILN_GPU {

// The offset of padding. Any sum that has it is negative.
inline constexpr index_t absent = std::numeric_limits<index_t>::min() / 2;

// Where rows are windows and depths are taps, whether an element is padding depends on both. A row
// then says which of its taps lie in the image, and a depth which tap it is.
struct window_place {
  index_t offset;
  std::uint16_t y;
  std::uint16_t x;
  std::uint16_t height;  // These two are of a row.
  std::uint16_t width;
};

OPKILN_DEVICE index_t operator+(const window_place& row, const window_place& depth) {
  const bool is_there = static_cast<std::uint16_t>(depth.y - row.y) < row.height &&
                        static_cast<std::uint16_t>(depth.x - row.x) < row.width;
  return is_there ? row.offset + depth.offset : absent;
}

template <class Place>
OPKILN_DEVICE Place nowhere() {
  if constexpr (std::is_same_v<Place, window_place>) {
    return {absent, 0, 0, 0, 0};
  } else {
    return absent;
  }
}

// How many elements along each axis are adjacent, aligned, and all there or all absent.
struct factor_runs {
  index_t depth = 1;
  index_t rows = 1;
  bool rows_are_nearer = false;  // Where neither runs, neighbouring threads take neighbouring rows.
  bool word_quads = false;       // Four rows of one word each are 16 such bytes.
};

template <class Element>
struct factor {
  enum class access : std::uint8_t { deep_vectors, row_quads, word_quads, words, elements };

  const Element* data;
  access way;
  bool rows_are_nearer;
  signed_codes codes;

  factor(const void* first, const factor_runs& runs, const signed_codes& stored = {})
      : data(static_cast<const Element*>(first)),
        way(runs.depth >= 4 * per_word<Element> ? access::deep_vectors
            : runs.rows >= 4                    ? access::row_quads
            : runs.word_quads                   ? access::word_quads
            : runs.depth >= per_word<Element>   ? access::words
                                                : access::elements),
        rows_are_nearer(runs.rows_are_nearer),
        codes(stored) {}
};

template <class Element, int Rows, int Threads, class Place = index_t>
class factor_loader {
  using access = typename factor<Element>::access;
  static constexpr int packed = per_word<Element>;
  static constexpr int pitch = line_pitch(Rows);
  static constexpr int units = Rows * product_lines / 4 / Threads;  // Of 16 bytes, for each thread.

 public:
  OPKILN_DEVICE factor_loader(const factor<Element>& from, const Place* rows)
      : from_(from), rows_(rows) {}

  // Starts the wide loads. The sums of the step before hide their latency.
  OPKILN_DEVICE void fetch(const Place* depths) {
    if (from_.way >= access::words) return;
    OPKILN_UNROLL
    for (int i = 0; i < units; ++i) {
      if (from_.way == access::deep_vectors) {
        held_[i] = vector_at(rows_[deep_row(i)] + depths[deep_quad() * 4 * packed]);
        continue;
      }
      const Place row = rows_[quad_row()];
      const Place* const depth = depths + (quad_word(i) * packed);
      if (packed == 1 || from_.way == access::word_quads) {
        held_[i] = vector_at(row + depth[0]);
      } else {
        held_[i] = quads_at(row, depth);
      }
    }
  }

  OPKILN_DEVICE void commit(const Place* depths, word* lines) const {
    if (from_.way >= access::words) return gather(depths, lines);
    OPKILN_UNROLL
    for (int i = 0; i < units; ++i) {
      quad<word> four = held_[i];
      if (from_.way == access::row_quads) four = interleaved(four);
      OPKILN_UNROLL
      for (int j = 0; j < 4; ++j) four[j] = flipped(four[j]);
      if (from_.way == access::deep_vectors) {
        OPKILN_UNROLL
        for (int j = 0; j < 4; ++j)
          lines[(((4 * j) + deep_quad()) * pitch) + deep_row(i)] = four[j];
      } else {
        stage_quad(lines + (quad_line(i) * pitch) + quad_row(), four);
      }
    }
  }

 private:
  // Word w lies in line `swapped(w)`, so that four threads on one row write to different banks.
  OPKILN_DEVICE static int swapped(int w) { return ((w & 3) << 2) + (w >> 2); }

  // Where a thread's unit i lies: as four words of one row, or as one word of four rows. Each is
  // the thread's own part plus a constant, so that one register serves all units.
  OPKILN_DEVICE static int deep_quad() { return thread_index() % 4; }
  OPKILN_DEVICE static int deep_row(int i) { return (thread_index() / 4) + (i * Threads / 4); }
  OPKILN_DEVICE static int quad_row() { return thread_index() % (Rows / 4) * 4; }
  OPKILN_DEVICE static int quad_line(int i) {
    return (thread_index() / (Rows / 4)) + (i * product_lines / units);
  }
  OPKILN_DEVICE static int quad_word(int i) { return swapped(quad_line(0)) + (i * 4 / units); }

  // Computed, not only read: hipcc joins a read with the load that it stands in for, and keeps it
  // in scratch memory to give it an address.
  [[nodiscard]] OPKILN_DEVICE word padding() const {
    return is_code<Element> ? in_each_byte(static_cast<code>(from_.codes.padding)) : 0;
  }
  [[nodiscard]] OPKILN_DEVICE word flipped(word stored) const {
    return is_code<Element> ? stored ^ from_.codes.flip : stored;
  }

  template <class Unit>
  [[nodiscard]] OPKILN_DEVICE Unit load(index_t offset, Unit otherwise) const {
    if (offset >= 0) otherwise = load_unit<Unit>(from_.data + offset);
    return otherwise;
  }
  [[nodiscard]] OPKILN_DEVICE quad<word> vector_at(index_t offset) const {
    return load(offset, repeated(padding()));
  }

  // Four rows at each of a word's depths, one after the other.
  [[nodiscard]] OPKILN_DEVICE quad<word> quads_at(const Place& row, const Place* depth) const {
    quad<word> all;
    OPKILN_UNROLL
    for (int i = 0; i < packed; ++i) {
      if constexpr (packed == 2) {
        const auto four = load<std::uint64_t>(row + depth[i], 0);
        all[2 * i] = static_cast<word>(four);
        all[(2 * i) + 1] = static_cast<word>(four >> 32);
      } else {
        all[i] = load(row + depth[i], padding());
      }
    }
    return all;
  }
  OPKILN_DEVICE static quad<word> interleaved(const quad<word>& all) {
    if constexpr (packed == 4) {
      return transpose_bytes(all);
    } else if constexpr (packed == 2) {
      return {{permute_bytes(all[0], all[2], 0x5410), permute_bytes(all[0], all[2], 0x7632),
               permute_bytes(all[1], all[3], 0x5410), permute_bytes(all[1], all[3], 0x7632)}};
    } else {
      return all;
    }
  }

  [[nodiscard]] OPKILN_DEVICE word word_at(const Place& row, const Place* depth) const {
    if (packed == 1 || from_.way == access::words) return load(row + depth[0], padding());
    using bits = unsigned_of<sizeof(Element)>;
    word whole = 0;
    OPKILN_UNROLL
    for (int i = 0; i < packed; ++i) {
      whole |= word{load(row + depth[i], static_cast<bits>(padding()))} << (32 / packed * i);
    }
    return whole;
  }

  // Four words at a time, so that their loads overlap.
  OPKILN_DEVICE void gather(const Place* depths, word* lines) const {
    const bool by_rows = from_.rows_are_nearer;
    int row = by_rows ? thread_index() % Rows : thread_index() / product_lines;
    int w = by_rows ? thread_index() / Rows : thread_index() % product_lines;
    OPKILN_ROLLED
    for (int i = 0; i < units; ++i) {
      quad<word> four;
      quad<int> places;
      OPKILN_UNROLL
      for (int j = 0; j < 4; ++j) {
        four[j] = word_at(rows_[row], depths + (w * packed));
        places[j] = (swapped(w) * pitch) + row;
        row += by_rows ? 0 : Threads / product_lines;
        w += by_rows ? Threads / Rows : 0;
      }
      OPKILN_UNROLL
      for (int j = 0; j < 4; ++j) lines[places[j]] = flipped(four[j]);
    }
  }

  const factor<Element>& from_;
  const Place* rows_;
  quad<word> held_[units]{};
};

}  // namespace opkiln::detail::OPKILN_GPU
