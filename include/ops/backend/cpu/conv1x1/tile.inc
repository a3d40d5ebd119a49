// The conv1x1 register tile: a few pixels by one panel of output channels. Each input is broadcast
// straight from where it lies, so any layout with at least four adjacent channels needs no copy.

// Pixels in a tile of this many vectors. Tiles one pixel shorter make up the remainder.
constexpr int tile_pixels(int width) {
  if (registers >= 32) return width == 4 ? 6 : 8;
  return width == 1 ? 8 : 12 / width;
}

// Inputs are read in fours of 32-bit words. After `fours_mask + 1` fours, a pixel's channels go on
// `jump` bytes from the start of the last.
struct input_words {
  const std::byte* first;
  index_t pixel_step;
  index_t row_step;
  index_t depth;  // Words in a sum.
  index_t jump = 16;
  index_t fours_mask = 0;
  index_t fours_before = 0;
};

template <int Widest>
struct row_product {
  input_words inputs;
  index_t columns;
  index_t pixels;
  const std::byte* weights;
  const std::uint32_t* starts;
  std::byte* out[Widest];  // The first pixel of each vector.
  index_t out_step;
  tile_clamp bounds;
  const std::byte* prefetch;
  index_t prefetch_step;
  // How far the tiles have come.
  index_t done = 0;
  index_t x = 0;

  // For a tile that reaches the end of a row.
  [[gnu::noinline]] void gather_pixels(const std::byte** found, index_t count) {
    for (index_t i = 0; i < count; ++i) {
      found[i] = inputs.first + (x * inputs.pixel_step);
      if (done + i + 1 < pixels && ++x == columns) {
        x = 0;
        inputs.first += inputs.row_step;
      }
    }
  }
};

template <class Products, int Width, int Height>
[[gnu::always_inline]] inline void add_word(typename Products::vector (&sums)[Height * Width],
                                            const std::byte* const (&pixels)[Height],
                                            index_t offset, const std::byte* weights) {
  using vector = typename Products::vector;
  vector factors[Width];
#pragma GCC unroll 4
  for (int j = 0; j < Width; ++j) factors[j] = pinned(load_as<vector>(weights + (j * vector_bytes)));
#pragma GCC unroll 8
  for (int i = 0; i < Height; ++i) {
    const auto input = as<vector>(splat(load_as<float>(pixels[i] + offset)));
#pragma GCC unroll 4
    for (int j = 0; j < Width; ++j) {
      sums[(i * Width) + j] = Products::add(sums[(i * Width) + j], input, factors[j]);
    }
  }
}

template <class Products, int Width, int Height, int Widest>
[[gnu::noinline]] void multiply_rows(row_product<Widest>& job, index_t tiles) {
  using vector = typename Products::vector;
  constexpr index_t word_weights = Width * vector_bytes;
  for (; tiles > 0; --tiles) {
    // Past the last pixel a tile repeats it, and stores nothing.
    const index_t left = job.pixels - job.done;
    const std::byte* pixels[Height];
    if (job.x + Height < job.columns) {
#pragma GCC unroll 8
      for (int i = 0; i < Height; ++i) {
        pixels[i] = job.inputs.first + ((job.x + i) * job.inputs.pixel_step);
      }
      job.x += Height;
    } else {
      const std::byte* found[Height];
      job.gather_pixels(found, Height);
#pragma GCC unroll 8
      for (int i = 0; i < Height; ++i) pixels[i] = found[i];
    }
    vector sums[Height * Width];
#pragma GCC unroll 32
    for (int t = 0; t < Height * Width; ++t) {
      sums[t] = load_as<vector>(job.starts + (t % Width * lanes));
    }

    const std::byte* weights = job.weights;
    index_t offset = 0;
    const index_t last_four = job.inputs.fours_before + (job.inputs.depth >> 2);
    for (index_t four = job.inputs.fours_before; four < last_four;) {
#pragma GCC unroll 4
      for (int k = 0; k < 4; ++k) {
        add_word<Products, Width>(sums, pixels, offset + (4 * k), weights + (k * word_weights));
      }
      weights += 4 * word_weights;
      offset = opaque(offset + ((++four & job.inputs.fours_mask) == 0 ? job.inputs.jump : 16));
    }
    for (index_t k = job.inputs.depth & 3; k > 0; --k, offset += 4, weights += word_weights) {
      add_word<Products, Width>(sums, pixels, offset, weights);
    }

    job.bounds(sums);
    const index_t out_step = job.out_step;
    std::byte* out[Width];
#pragma GCC unroll 4
    for (int j = 0; j < Width; ++j) out[j] = job.out[j];
    index_t place = job.done * out_step;
#pragma GCC unroll 8
    for (int i = 0; i < Height; ++i, place = opaque(place + out_step)) {
      if (i > 0 && i >= left) break;
#pragma GCC unroll 4
      for (int j = 0; j < Width; ++j) store_whole(out[j] + place, sums[(i * Width) + j]);
    }
    job.done += Height;
  }
}

template <class Products, int Width = widest_panel<Products>>
inline void multiply_panel(row_product<widest_panel<Products>>& job, index_t width) {
  if constexpr (Width > 1) {
    if (width < Width) return multiply_panel<Products, Width - 1>(job, width);
  }
  constexpr int height = tile_pixels(Width);
  const index_t tiles = divide_up(job.pixels, height);
  const index_t shorter = Width == 1 ? 0 : lesser((tiles * height) - job.pixels, tiles);
  multiply_rows<Products, Width, height>(job, tiles - shorter);
  if constexpr (Width > 1) multiply_rows<Products, Width, height - 1>(job, shorter);
}
