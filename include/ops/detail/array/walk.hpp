// The fewest loops that go through several arrays together.
#pragma once

#include <cstddef>

#include <ops/detail/array/form.hpp>

namespace opkiln::detail {

// A walk over any number of arrays, so that code for it is no template. Axis 0 is the innermost,
// and steps count bytes. Axes past the rank have an extent of 1.
struct walk_ref {
  const index_t* table;  // For each axis: its extent, then each array's step.
  int arrays;
  int rank;

  OPKILN_BY_FLAGS [[nodiscard]] constexpr index_t extent(int axis) const {
    return axis < rank ? table[axis * (arrays + 1)] : 1;
  }
  OPKILN_BY_FLAGS [[nodiscard]] constexpr index_t step(int axis, int array) const {
    return axis < rank ? table[(axis * (arrays + 1)) + 1 + array] : 0;
  }
  OPKILN_BY_FLAGS [[nodiscard]] constexpr walk_ref without_innermost() const {
    return {table + arrays + 1, arrays, rank - 1};
  }
  // The cells of the axes from `first` outwards.
  OPKILN_BY_FLAGS [[nodiscard]] constexpr index_t cells(int first = 0) const {
    index_t count = 1;
    for (int axis = first; axis < rank; ++axis) count *= extent(axis);
    return count;
  }
  // Adds each array's offset of one of those cells.
  OPKILN_BY_FLAGS [[gnu::noinline]] void locate(index_t cell, int first, index_t* offsets) const {
    for (int axis = first; axis < rank && cell > 0; cell /= extent(axis++)) {
      const index_t place = cell % extent(axis);
      for (int i = 0; i < arrays; ++i) offsets[i] += place * step(axis, i);
    }
  }
};

inline namespace OPKILN_FLAGS {

// Sorts the axes by the size of one array's steps, and joins those that continue each other in
// every array. Gives the rank that is left.
[[gnu::noinline]] constexpr int simplify_walk(index_t* table, int arrays, int rank, int leader) {
  const int width = arrays + 1;
  const auto size_of = [&](int axis) {
    const index_t step = table[(axis * width) + 1 + leader];
    return step == 0 ? checked::limit : greater(step, -step);
  };
  for (int i = 1; i < rank; ++i) {
    for (int j = i; j > 0 && size_of(j) < size_of(j - 1); --j) {
      for (int k = j * width; k < (j + 1) * width; ++k) {
        const index_t held = table[k];
        table[k] = table[k - width];
        table[k - width] = held;
      }
    }
  }
  int kept = rank > 0 ? 1 : 0;
  for (int axis = 1; axis < rank; ++axis) {
    index_t* const inner = table + ((kept - 1) * width);
    const index_t* const outer = table + (axis * width);
    bool continues = true;
    for (int k = 1; k < width; ++k) continues = continues && outer[k] == inner[k] * inner[0];
    if (continues) {
      inner[0] *= outer[0];
      continue;
    }
    for (int k = 0; k < width; ++k) inner[width + k] = outer[k];
    ++kept;
  }
  return kept;
}

}  // namespace OPKILN_FLAGS

template <std::size_t Arrays>
class array_walk {
 public:
  OPKILN_BY_FLAGS constexpr array_walk() = default;

  // `step_of(array)` gives bytes.
  template <class StepOf>
  OPKILN_BY_FLAGS constexpr void add_axis(index_t extent, const StepOf& step_of) {
    if (extent == 1) return;
    index_t* const row = table_ + (rank_++ * (Arrays + 1));
    row[0] = extent;
    for (std::size_t i = 0; i < Arrays; ++i) row[i + 1] = extent == 0 ? 0 : step_of(i);
  }
  OPKILN_BY_FLAGS constexpr void simplify(int leader = 0) {
    rank_ = simplify_walk(table_, Arrays, rank_, leader);
  }
  OPKILN_BY_FLAGS [[nodiscard]] constexpr walk_ref ref() const { return {table_, Arrays, rank_}; }

 private:
  index_t table_[most_axes * (Arrays + 1)]{};
  int rank_ = 0;
};

}  // namespace opkiln::detail
