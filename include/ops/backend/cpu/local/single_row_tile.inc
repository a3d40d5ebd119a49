// The local layer's tile for a single image: sums += input * weights, for each step of three nested
// loops.

struct window_loop {
  index_t count = 1;
  index_t column_step = 0;  // In elements.
  index_t vector_step = 0;
};

struct single_row_product {
  const float* column;
  const void* vectors;
  index_t last_vector;  // Its offset, so that it can overlap the one before.
  window_loop outer;
  window_loop middle;
  window_loop inner;
  window_loop streams;  // 1, or `streams_for` the width.
  const float* start;   // What stream i's sums start from lies `i * start_step` further.
  index_t start_step;
  float* out;
  index_t out_step;
  index_t present;  // Elements in a vector. Only a lone one may have fewer than `lanes`.
};

// With `Vectors` 0 there is less than one vector.
template <int Vectors, class Element>
[[gnu::always_inline]] inline floats load_factor(const Element* from, index_t present) {
  return Vectors == 0 ? load_first(from, present) : load(from);
}

// One row alone goes at the pace of memory, which serves several streams faster than one. So it
// makes `Streams` products at once, which lie `job.streams` apart.
template <class Element, int Vectors, int Streams>
[[gnu::noinline]] void multiply_single_rows(const single_row_product& job) {
  constexpr int width = greater(Vectors, 1);
  constexpr index_t ahead = 1024;
  const index_t present = job.present;
  const window_loop inner = job.inner;
  const window_loop streams = job.streams;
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

// A `width` of 0 is less than one vector.
template <class Element, int Width = 0>
inline void multiply_single_row(const single_row_product& job, index_t width) {
  if constexpr (Width < widest_single_row) {
    if (width > Width) return multiply_single_row<Element, Width + 1>(job, width);
  }
  if (job.streams.count > 1) return multiply_single_rows<Element, Width, streams_for(Width)>(job);
  multiply_single_rows<Element, Width, 1>(job);
}
