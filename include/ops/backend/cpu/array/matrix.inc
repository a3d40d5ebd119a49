// Moving a matrix with any steps into rows without gaps. Elements pass through 32-bit lanes, so the
// dtype may change on the way.

struct plain_matrix {
  const std::byte* data;
  matrix_steps steps;

  [[nodiscard]] plain_matrix from(index_t row, index_t column) const {
    return {data + steps.offset(row, column), steps};
  }
  [[nodiscard]] plain_matrix transposed() const { return {data, steps.transposed()}; }
};

// Up to `lanes` by `lanes` of a matrix whose columns have no gaps.
template <class From, class To>
[[gnu::always_inline]] inline void move_transposed_tile(const std::byte* from, index_t column_step,
                                                        strided to, size2 size, index_t stored) {
  words lines[lanes];
#pragma GCC unroll 16
  for (int i = 0; i < lanes; ++i, from = opaque(from + column_step))
    lines[i] = i < size.w ? as<words>(read_lanes<From>(from, size.h).raw) : words{};
  transpose<1>(lines);
#pragma GCC unroll 16
  for (int i = 0; i < lanes; ++i, to.data = opaque(to.data + to.step)) {
    if (i == size.h) break;
    write_lanes<To>(to.data, as<typename pack_of<To>::vector>(lines[i]), stored);
  }
}

// With `Pads`, each row is filled with zeros to a whole number of vectors.
template <class From, class To, bool Pads>
[[gnu::noinline, gnu::flatten]] void move_matrix(const plain_matrix from, const strided to,
                                                 const size2 size) {
  const auto [row_step, column_step] = from.steps;
  const bool transposes = row_step == bytes_of<From> && column_step != bytes_of<From>;
  for (index_t y = 0; y < size.h; y += transposes ? lanes : 1) {
    for (index_t x = 0; x < size.w; x += lanes) {
      const std::byte* const first = from.from(y, x).data;
      const strided place{to.data + (y * to.step) + (x * bytes_of<To>), to.step};
      const size2 tile{lesser(lanes, size.h - y), lesser(lanes, size.w - x)};
      if (!transposes) {
        write_lanes<To>(place.data, read_apart<From>(first, column_step, tile.w),
                        Pads ? lanes : tile.w);
      } else if (tile == lanes) {
        move_transposed_tile<From, To>(first, column_step, place, lanes, lanes);
      } else {
        move_transposed_tile<From, To>(first, column_step, place, tile, Pads ? lanes : tile.w);
      }
    }
  }
}
