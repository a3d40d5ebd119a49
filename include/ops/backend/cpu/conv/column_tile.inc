// A matrix tile whose rows are adjacent in memory: sums[i] += column[i] * vector, for each step of
// a loop. It serves the dense filter gradients.

inline constexpr int widest_column_tile = registers >= 32 ? 4 : 2;
inline constexpr int usual_column_tile = 6;
// With a single vector, more rows are needed to keep the multipliers busy.
inline constexpr int tall_column_tile = registers >= 32 ? 16 : 8;

struct column_product {
  const float* column;
  index_t column_step;
  const float* vectors;
  float* sums;
  index_t pitch;  // Of the vectors and of the sums.
  index_t depth;
};

template <int Width, int Height>
[[gnu::noinline]] void multiply_columns(column_product job) {
  const auto place = [&job](int t) {
    return job.sums + (t / Width * job.pitch) + (t % Width * lanes);
  };
  floats sums[Height * Width];
#pragma GCC unroll 64
  for (int t = 0; t < Height * Width; ++t) sums[t] = load(place(t));
  for (; job.depth > 0; --job.depth, job.column += job.column_step, job.vectors += job.pitch) {
    floats factors[Width];
#pragma GCC unroll 4
    for (int j = 0; j < Width; ++j) factors[j] = load(job.vectors + (j * lanes));
#pragma GCC unroll 16
    for (int i = 0; i < Height; ++i) {
      const floats scalar = load_repeated<1>(job.column + i);
#pragma GCC unroll 4
      for (int j = 0; j < Width; ++j) {
        floats& sum = sums[(i * Width) + j];
        // A factor that is used once folds into the product, which only the compiler can do.
        sum = Width == 1 ? multiply_add(scalar, factors[j], sum)
                         : accumulate(sum, scalar, factors[j]);
      }
    }
  }
#pragma GCC unroll 64
  for (int t = 0; t < Height * Width; ++t) store(place(t), sums[t]);
}

// Gives the rows that it took. They may be more than are `left`: a tile's spare rows read and write
// scratch that nothing uses.
template <int Width = 1>
inline int multiply_next_rows(const column_product& job, index_t width, index_t left) {
  if constexpr (Width < widest_column_tile) {
    if (width > Width) return multiply_next_rows<Width + 1>(job, width, left);
  }
  constexpr int low = usual_column_tile - 1;
  constexpr int tall = Width == 1 ? tall_column_tile : usual_column_tile;
  const bool low_will_do = left <= (Width == 1 ? 1 : divide_up(left, tall)) * low;
  (low_will_do ? &multiply_columns<Width, low> : &multiply_columns<Width, tall>)(job);
  return low_will_do ? low : tall;
}

// totals[i][j] += left[k][i] * right[k][j] for each k in [0, depth): a filter gradient. `pitch` is
// that of `right` and `totals`, in whole vectors. `left` and `totals` end with a tile of spare
// rows.
[[gnu::noinline]] inline void add_outer_products(float* totals, const float* left, index_t rows,
                                                 index_t left_pitch, const float* right,
                                                 index_t pitch, index_t depth) {
  const panel_split panels(pitch, lanes, widest_column_tile);
  for (index_t p = 0; p < panels.count; ++p) {
    const index_t first = panels[p].first * lanes;
    for (index_t row = 0; row < rows;) {
      row += multiply_next_rows(
          {left + row, left_pitch, right + first, totals + (row * pitch) + first, pitch, depth},
          panels[p].size(), rows - row);
    }
  }
}
