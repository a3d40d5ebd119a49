// The conv1x1 tile over windows. One table says where each pixel's window starts, so a tile runs on
// from one row into the next; another says where each turn of words lies within a window.

// Some words of every sum of one panel.
struct window_pass {
  const std::byte* inputs;
  const index_t* corners;  // Of each pixel.
  const index_t* places;   // Of each turn.
  index_t turns;
  const std::byte* weights;
  const std::uint32_t* starts;  // Null to go on from the sums.
  std::byte* sums;
};

template <class Products, int Width, int Height>
[[gnu::noinline]] void add_windows(window_pass& job, index_t tiles) {
  using vector = typename Products::vector;
  constexpr int turn = turn_words<Products>;
  constexpr index_t turn_weights = turn * Width * vector_bytes;
  const std::byte* const end = job.weights + (job.turns * turn_weights);
  weights_fetcher<Products, Width> fetch_weights(job.weights, job.turns * turn);
  for (; tiles > 0; --tiles, job.corners += Height, job.sums += Height * Width * vector_bytes) {
    pixel_pointers<Height> pixels(job.inputs, job.corners);
    vector sums[Height * Width];
    const bool is_first = job.starts != nullptr;
    const std::byte* start = is_first ? reinterpret_cast<const std::byte*>(job.starts) : job.sums;
    const index_t start_step = is_first ? 0 : Width * vector_bytes;
#pragma GCC unroll 32
    for (int t = 0; t < Height * Width; ++t) {
      if (t > 0 && t % Width == 0) start = opaque(start + start_step);
      sums[t] = load_as<vector>(start + (t % Width * vector_bytes));
    }
    fetch_weights.start_tile();
    const index_t* place = job.places;
    const std::byte* weights = job.weights;
    do {
      pixels.move_to(*place++);
      add_turn<Products, Width, turn>(sums, sums, pixels, weights);
      fetch_weights();
      pin_each(sums);
      weights += turn_weights;
    } while (weights != end);
    std::byte* const out = job.sums;
#pragma GCC unroll 32
    for (int t = 0; t < Height * Width; ++t) store_whole(out + (t * vector_bytes), sums[t]);
  }
}

// Sums grow in place, so tiles may not overlap. They take up to this many pixels too many instead.
inline constexpr index_t spare_pixels = tile_pixels(1);

template <class Products, int Width>
[[gnu::noinline]] void add_pass_of_width(window_pass job, index_t pixels) {
  constexpr int tall = tile_pixels(Width);
  const index_t tiles = divide_up(pixels, tall);
  index_t low_tiles = 0;
  if constexpr (Width > 1) {
    low_tiles = lesser((tiles * tall) - pixels, tiles);
    if (low_tiles > 0) add_windows<Products, Width, tall - 1>(job, low_tiles);
  }
  if (low_tiles < tiles) add_windows<Products, Width, tall>(job, tiles - low_tiles);
}

template <class Products, tile_schedule Tiles, int Width = widest_window_panel<Products>>
void add_pass(const window_pass& job, index_t width, index_t pixels) {
  if constexpr (Width > 1 && Tiles.has_narrower(Width)) {
    if (!Tiles.has_width(Width) || width < Width)
      return add_pass<Products, Tiles, Width - 1>(job, width, pixels);
  }
  if constexpr (Tiles.has_width(Width)) add_pass_of_width<Products, Width>(job, pixels);
}

using pass_adder = void (*)(const window_pass&, index_t width, index_t pixels);
