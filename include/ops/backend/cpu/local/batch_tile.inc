// The local layer's tile for a batch: a few images by one panel of outputs. Each input is broadcast
// from where it lies, and one list of steps leads through any window in any layout.

// In elements, from the window's first input and weight.
struct window_step {
  index_t input;
  index_t weight;
};

struct batch_product {
  const float* inputs;
  index_t image_step;
  index_t images;
  const void* weights;
  index_t last_vector;                 // Its offset, so that it can overlap the one before.
  std::span<const window_step> quads;  // Each of these takes four adjacent channels.
  std::span<const window_step> singles;
  index_t channel_weights;  // From one channel's weights to the next one's.
  const float* start;       // What image i's sums start from lies `i * start_step` further.
  index_t start_step;
  float* out;  // It has room for a tile of spare images.
  index_t out_step;
  const std::byte* prefetch;  // Goes on by `prefetch_step` with each channel of a step.
  index_t prefetch_step;
  index_t present;  // Elements in a vector. Only a lone one may have fewer than `lanes`.
};

template <int Width>
[[gnu::always_inline]] inline index_t vector_offset(const batch_product& job, int j) {
  return j + 1 < Width || Width == 1 ? index_t{j} * lanes : job.last_vector;
}

template <int Vectors, class Element, int Height, int Count>
[[gnu::always_inline]] inline void add_input(floats (&sums)[Count], const batch_product& job,
                                             const float* (&images)[Height], index_t offset,
                                             int channel, const Element* weights,
                                             const std::byte*& prefetch) {
  constexpr int width = Count / Height;
  floats factors[width];
#pragma GCC unroll 4
  for (int j = 0; j < width; ++j) {
    factors[j] = load_factor<Vectors>(weights + vector_offset<width>(job, j), job.present);
    if (j * lanes * sizeof(Element) % cache_line == 0)
      __builtin_prefetch(prefetch + (j * lanes * sizeof(Element)), 0, 2);
  }
  prefetch += job.prefetch_step;
#pragma GCC unroll 8
  for (int i = 0; i < Height; ++i) {
    images[i] = opaque(images[i]);  // Else each channel of each image takes a register.
    const floats input = splat(images[i][offset + channel]);
#pragma GCC unroll 4
    for (int j = 0; j < width; ++j)
      sums[(i * width) + j] = accumulate(sums[(i * width) + j], input, factors[j]);
  }
}

// Takes its images off the job. If fewer are left, the last stands in for the others.
template <class Element, int Vectors, int Height>
[[gnu::noinline]] void multiply_images(batch_product& job) {
  constexpr int width = greater(Vectors, 1);
  floats sums[Height * width];
#pragma GCC unroll 32
  for (int t = 0; t < Height * width; ++t)
    sums[t] = load(job.start + (t / width * job.start_step) + vector_offset<width>(job, t % width));
  const float* images[Height];
#pragma GCC unroll 8
  for (int i = 0; i < Height; ++i)
    images[i] = opaque(job.inputs + (lesser(i, job.images - 1) * job.image_step));
  const auto* const weights = static_cast<const Element*>(job.weights);
  const std::byte* prefetch = job.prefetch;
  for (const window_step step : job.quads) {
    const Element* own = weights + step.weight;
#pragma GCC unroll 4
    for (int c = 0; c < 4; ++c, own = opaque(own + job.channel_weights))
      add_input<Vectors>(sums, job, images, step.input, c, own, prefetch);
    pin_each(sums);
  }
  for (const window_step step : job.singles) {
    add_input<Vectors>(sums, job, images, step.input, 0, weights + step.weight, prefetch);
    pin_each(sums);
  }
  job.prefetch = prefetch;
  float* const out = job.out;
  const index_t out_step = job.out_step;
#pragma GCC unroll 32
  for (int t = 0; t < Height * width; ++t)
    store(out + (t / width * out_step) + vector_offset<width>(job, t % width), sums[t]);
  job.inputs += Height * job.image_step;
  job.start += Height * job.start_step;
  job.out += Height * out_step;
  job.images -= Height;
}

// A `width` of 0 is less than one vector.
template <class Element, int Width = 0>
inline void multiply_batch(batch_product& job, index_t width) {
  if constexpr (Width < widest_column_tile) {
    if (width > Width) return multiply_batch<Element, Width + 1>(job, width);
  }
  constexpr int tall = batch_tile(Width);
  while (job.images > 0) {
    // Low tiles take the rest, where they need no more turns than tall ones.
    if (job.images <= divide_up(job.images, tall) * low_batch_tile) {
      multiply_images<Element, Width, low_batch_tile>(job);
    } else {
      multiply_images<Element, Width, tall>(job);
    }
  }
}
