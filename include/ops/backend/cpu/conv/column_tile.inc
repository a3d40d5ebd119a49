// A matrix tile whose rows are adjacent in memory: sums[i] += column[i] * vector, for each step of
// up to three nested loops. It serves the local layer and the dense filter gradients.

inline constexpr int widest_column_tile = registers >= 32 ? 4 : 2;
inline constexpr int widest_single_row = 8;
inline constexpr int usual_column_tile = 6;
// With a single vector, more rows are needed to keep the multipliers busy.
inline constexpr int tall_column_tile = registers >= 32 ? 16 : 8;

struct column_loop {
  index_t count = 1;
  index_t column_step = 0;  // In elements.
  index_t vector_step = 0;
};

struct column_product {
  const float* column;
  const void* vectors;
  index_t last_vector;  // Its offset, so that it can overlap the one before.
  column_loop outer;
  column_loop middle;
  column_loop inner;
  const float* start;  // What row i's sums start from lies `i * start_step` further.
  index_t start_step;
  float* out;
  index_t out_step;
  const std::byte* prefetch;  // Goes on by `prefetch_step` with each product.
  index_t prefetch_step;
  index_t present = lanes;  // Elements in a vector. Only a lone one may have fewer than `lanes`.
  column_loop streams{};    // Of single rows: 1, or `streams_for` their width. They count as rows.
};

// With `Vectors` 0 there is less than one vector.
template <int Vectors, class Element>
[[gnu::always_inline]] inline floats load_factor(const Element* from, index_t present) {
  return Vectors == 0 ? load_first(from, present) : load(from);
}

template <class Element, int Vectors, int Height>
[[gnu::noinline]] void multiply_columns(column_product& job) {
  constexpr int width = greater(Vectors, 1);
  const index_t present = job.present;
  const column_loop inner = job.inner;
  const index_t last_vector = job.last_vector;
  const auto offset = [last_vector](int j) {
    return j + 1 < width ? index_t{j} * lanes : last_vector;
  };
  floats sums[Height][width];
#pragma GCC unroll 64
  for (int t = 0; t < Height * width; ++t) {
    sums[t / width][t % width] = load(job.start + (t / width * job.start_step) + offset(t % width));
  }
  const std::byte* prefetch = job.prefetch;
  const index_t prefetch_step = job.prefetch_step * inner.count;
  const index_t inner_span = inner.count * inner.vector_step;
  for (index_t a = 0; a < job.outer.count; ++a) {
    const float* column_row = job.column + (a * job.outer.column_step);
    const Element* vector_row =
        static_cast<const Element*>(job.vectors) + (a * job.outer.vector_step);
    for (index_t b = job.middle.count; b > 0; --b) {
      const float* column = column_row;
      const Element* vectors = vector_row;
      for (index_t i = 0; i < prefetch_step; i += cache_line)
        __builtin_prefetch(prefetch + i, 0, 2);
      prefetch += prefetch_step;
      for (const Element* const end = vectors + inner_span; vectors != end;) {
        floats factors[width];
#pragma GCC unroll 8
        for (int j = 0; j < width; ++j)
          factors[j] = load_factor<Vectors>(vectors + offset(j), present);
#pragma GCC unroll 16
        for (int i = 0; i < Height; ++i) {
          const floats scalar = load_repeated<1>(column + i);
#pragma GCC unroll 8
          for (int j = 0; j < width; ++j) {
            // A factor that is used once folds into the product, which only the compiler can do.
            sums[i][j] = width == 1 ? multiply_add(scalar, factors[j], sums[i][j])
                                    : accumulate(sums[i][j], scalar, factors[j]);
          }
        }
        column += inner.column_step;
        vectors += inner.vector_step;
      }
      column_row += job.middle.column_step;
      vector_row += job.middle.vector_step;
    }
  }
  job.prefetch = prefetch;
  float* const out = job.out;
  const index_t out_step = job.out_step;
#pragma GCC unroll 64
  for (int t = 0; t < Height * width; ++t) {
    store(out + (t / width * out_step) + offset(t % width), sums[t / width][t % width]);
  }
}

// One row alone goes at the pace of memory, which serves several streams faster than one. So it
// makes `Streams` products at once, which lie `job.streams` apart.
template <class Element, int Vectors, int Streams>
[[gnu::noinline]] void multiply_single_rows(const column_product& job) {
  constexpr int width = greater(Vectors, 1);
  constexpr index_t ahead = 1024;
  const index_t present = job.present;
  const column_loop inner = job.inner;
  const column_loop streams = job.streams;
  const index_t last_vector = job.last_vector;
  const auto offset = [last_vector](int j) {
    return j + 1 < width ? index_t{j} * lanes : last_vector;
  };
  floats sums[Streams * width];
#pragma GCC unroll 8
  for (int t = 0; t < Streams * width; ++t)
    sums[t] = load(job.start + (t / width * job.start_step) + offset(t % width));
  for (index_t a = 0; a < job.outer.count; ++a) {
    for (index_t b = 0; b < job.middle.count; ++b) {
      const float* column = job.column + (a * job.outer.column_step) + (b * job.middle.column_step);
      const Element* vectors = static_cast<const Element*>(job.vectors) +
                               (a * job.outer.vector_step) + (b * job.middle.vector_step);
      for (index_t left = inner.count; left > 0; --left) {
#pragma GCC unroll 8
        for (int t = 0; t < Streams * width; ++t) {
          const Element* const stream = vectors + (t / width * streams.vector_step);
          if (t % width * lanes * sizeof(Element) % cache_line == 0)
            __builtin_prefetch(stream + (t % width * lanes) + (ahead / sizeof(Element)));
          sums[t] =
              multiply_add(splat(column[t / width * streams.column_step]),
                           load_factor<Vectors>(stream + offset(t % width), present), sums[t]);
        }
        column = opaque(column + inner.column_step);
        vectors = opaque(vectors + inner.vector_step);
      }
    }
  }
#pragma GCC unroll 8
  for (int t = 0; t < Streams * width; ++t)
    store(job.out + (t / width * job.out_step) + offset(t % width), sums[t]);
}

constexpr int streams_for(index_t width) { return width <= 2 ? 4 : width <= 4 ? 2 : 1; }

// The height of the next tile when `rows` are left. It may be more: a tile's spare rows read and
// write scratch that nothing uses.
inline int column_tile_height(index_t rows, index_t vectors) {
  if (rows == 1) return 1;
  if (vectors == 1 && rows > usual_column_tile) return tall_column_tile;
  const bool shorter_will_do = rows <= divide_up(rows, usual_column_tile) * (usual_column_tile - 1);
  return shorter_will_do ? usual_column_tile - 1 : usual_column_tile;
}

template <class Element, int Width>
inline void multiply_columns(column_product& job, index_t width, int height) {
  if constexpr (Width < widest_single_row) {
    if (width > Width) return multiply_columns<Element, Width + 1>(job, width, height);
  }
  if constexpr (Width <= 1) {
    if (height == tall_column_tile) return multiply_columns<Element, Width, tall_column_tile>(job);
  }
  if constexpr (Width <= widest_column_tile) {
    if (height == usual_column_tile)
      return multiply_columns<Element, Width, usual_column_tile>(job);
    if (height > 1) return multiply_columns<Element, Width, usual_column_tile - 1>(job);
  }
  if (job.streams.count > 1) return multiply_single_rows<Element, Width, streams_for(Width)>(job);
  multiply_single_rows<Element, Width, 1>(job);
}

// totals[i][j] += left[k][i] * right[k][j] for each k in [0, depth): a filter gradient. `pitch` is
// that of `right` and `totals`, in whole vectors. `left` and `totals` end with a tile of spare
// rows.
[[gnu::noinline]] inline void add_outer_products(float* totals, const float* left, index_t rows,
                                                 index_t left_pitch, const float* right,
                                                 index_t pitch, index_t depth) {
  const panel_split panels(pitch, lanes, widest_column_tile);
  for (index_t p = 0; p < panels.count; ++p) {
    const interval panel = panels[p];
    for (index_t row = 0; row < rows;) {
      const int height = column_tile_height(rows - row, panels.vectors);
      float* const sums = totals + (row * pitch) + (panel.first * lanes);
      column_product job{left + row,
                         right + (panel.first * lanes),
                         (panel.size() - 1) * lanes,
                         {},
                         {},
                         {depth, left_pitch, pitch},
                         sums,
                         pitch,
                         sums,
                         pitch,
                         reinterpret_cast<const std::byte*>(right),
                         0};
      multiply_columns<float, 1>(job, panel.size(), height);
      row += height;
    }
  }
}
