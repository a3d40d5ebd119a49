// The conv1x1 register tile: a few pixels by one panel of output channels. Each input is broadcast
// straight from where it lies, so any layout with at least two adjacent channels needs no copy.

// Inputs are read in pairs of 32-bit words. The steps from one pair to the next form a ring.
struct pair_step {
  index_t bytes;
  const pair_step* next;
  index_t ahead;  // From this pair to its share of the inputs of a later tile.
};
inline constexpr pair_step adjacent_pairs{8, &adjacent_pairs, 0};

// The ring of a tensor that is read in place. In a blocked layout its last step leads to the next
// plane.
class block_steps {
 public:
  explicit block_steps(const tensor& whole)
      : count_(whole.channels_last ? 8 : bounded(whole.block() / 2, 1, 8)) {
    const index_t pixel = whole.bytes > fetched_input_bytes ? 4 * whole.step.pixel : 0;
    for (index_t i = 0; i < count_; ++i) {
      steps_[i] = {8, &steps_[(i + 1) & (count_ - 1)], pixel * (pixels_ahead + (i * 8 / count_))};
    }
    if (!whole.channels_last) steps_[count_ - 1].bytes += 4 * (whole.step.plane - whole.block());
  }
  block_steps(const block_steps&) = delete;
  block_steps& operator=(const block_steps&) = delete;

  [[nodiscard]] const pair_step* from(index_t channel) const {
    return &steps_[(channel / 2) & (count_ - 1)];
  }

 private:
  index_t count_;
  pair_step steps_[8];  // NOLINT(*-member-init): the first `count_` are set.
};

struct input_words {
  const std::byte* first;
  index_t pixel_step;
  index_t row_step;
  index_t depth;  // Words in a sum.
  const pair_step* steps = &adjacent_pairs;
  const index_t* places = nullptr;  // In place of those, for a stem: where each word lies.

  // Moves on by a multiple of 16 words, after which any ring is back at the same step.
  void skip(index_t count) {
    const pair_step* step = steps;
    for (int pair = 0; pair < 8; ++pair, step = step->next) first += count / 16 * step->bytes;
  }
};

// In place of a bias, for the widest panel.
alignas(cache_line) inline constexpr std::uint32_t zero_starts[4 * lanes]{};

// One line of pixels by one panel.
struct row_product {
  input_words inputs;
  const std::byte* weights;
  const std::uint32_t* starts;
  std::byte* out;
  index_t out_vectors[4];  // Where each vector goes, from `out`.
  index_t out_step;
  index_t piece_step;  // If not 0, the pieces of a vector go this far apart.
  tile_clamp bounds;
  const byte_requantizer* requantize = nullptr;  // If not null, the results are 8-bit codes.
  const float* multipliers = nullptr;
  index_t pixel_codes = 0;  // If not 0, a pixel has this many, and they are adjacent.
  bool fetches_outputs = false;
  // These two are for tiles that `add`. The addend, if not null, has the steps of the results.
  const std::byte* addend = nullptr;
  const std::byte* next_weights = nullptr;  // If they do not follow these.

  void advance(index_t pixels) {
    inputs.first += pixels * inputs.pixel_step;
    out += pixels * out_step;
  }
};

// One pointer for each pixel, and one offset that goes through the channels of them all.
template <int Height>
struct pixel_pointers {
  const std::byte* first[Height];
  index_t offset = 0;

  [[gnu::always_inline]] explicit pixel_pointers(const input_words& inputs) {
    first[0] = inputs.first;
#pragma GCC unroll 8
    for (int i = 1; i < Height; ++i) first[i] = opaque(first[i - 1] + inputs.pixel_step);
  }
  [[gnu::always_inline]] pixel_pointers(const std::byte* base, const index_t* places) {
#pragma GCC unroll 8
    for (int i = 0; i < Height; ++i) first[i] = opaque(base + places[i]);
  }
  [[gnu::always_inline]] void advance(index_t bytes) { move_to(offset + bytes); }
  [[gnu::always_inline]] void move_to(index_t bytes) {
    offset = opaque(bytes);
    // Else the compiler keeps a pointer for each pixel and each word of a pair.
#pragma GCC unroll 8
    for (int i = 0; i < Height; ++i) first[i] = opaque(first[i]);
  }
  [[nodiscard, gnu::always_inline]] floats word(int pixel, int k) const {
    return splat(load_as<float>(first[pixel] + offset + (4 * k)));
  }
};

template <class Products, int Width, int Height>
[[gnu::always_inline]] inline void add_word(typename Products::vector (&sums)[Height * Width],
                                            const pixel_pointers<Height>& pixels, int k,
                                            const std::byte* weights) {
  using vector = typename Products::vector;
  vector factors[Width];
#pragma GCC unroll 4
  for (int j = 0; j < Width; ++j) {
    factors[j] = pinned(load_as<vector>(weights + (((k * Width) + j) * vector_bytes)));
  }
#pragma GCC unroll 8
  for (int i = 0; i < Height; ++i) {
    const auto input = as<vector>(pixels.word(i, k));
#pragma GCC unroll 4
    for (int j = 0; j < Width; ++j) {
      sums[(i * Width) + j] = Products::add(sums[(i * Width) + j], input, factors[j]);
    }
  }
}

// The same for `Turn` words, which each pixel loads as the lanes of one vector.
template <class Products, int Width, int Turn, int Height>
[[gnu::always_inline]] inline void add_lanes(typename Products::vector (&sums)[Height * Width],
                                             const pixel_pointers<Height>& pixels,
                                             const std::byte* weights) {
  using vector = typename Products::vector;
  vector inputs[Height];
#pragma GCC unroll 8
  for (int i = 0; i < Height; ++i) {
    const std::byte* const first = pixels.first[i] + pixels.offset;
    inputs[i] = Turn == 4
                    ? load_as<vector>(first)
                    : as<vector>(elements_of<std::uint64_t, vector>{load_as<std::uint64_t>(first)});
  }
#pragma GCC unroll 16
  for (int t = 0; t < Turn * Width; ++t) {
    // Else all the weights are loaded first, and push the sums out of their registers.
    if (t % 2 == 0) weights = opaque_here(weights);
    const auto factor = load_as<vector>(weights + (t * vector_bytes));
#pragma GCC unroll 8
    for (int i = 0; i < Height; ++i) {
      vector& sum = sums[(i * Width) + (t % Width)];
      if constexpr (Products::depth == 4) {
        sum = Products::add_lane(sum, inputs[i], t / Width, factor);
      } else {
        sum = accumulate_lane(sum, inputs[i], t / Width, factor);
      }
    }
  }
}

// One pixel alone would wait for each product to finish, so its odd words go to `others`.
template <class Products, int Width, int Turn, int Height>
[[gnu::always_inline]] inline void add_turn(typename Products::vector (&sums)[Height * Width],
                                            typename Products::vector (&others)[Height * Width],
                                            const pixel_pointers<Height>& pixels,
                                            const std::byte* weights) {
  if constexpr (multiplies_by_lane && Products::depth != 2 && Height > 1) {
    add_lanes<Products, Width, Turn>(sums, pixels, weights);
  } else {
#pragma GCC unroll 4
    for (int k = 0; k < Turn; ++k)
      add_word<Products, Width>(Height == 1 && k % 2 == 1 ? others : sums, pixels, k, weights);
  }
}

template <int Width, bool Split, class Vector, int Count>
[[gnu::always_inline]] inline void store_tile(const row_product& job, const Vector (&sums)[Count]) {
  const index_t out_step = job.out_step;
  const index_t piece_step = job.piece_step;
  index_t offsets[Width]{};
#pragma GCC unroll 4
  for (int j = 1; j < Width; ++j) offsets[j] = job.out_vectors[j];
  std::byte* out = job.out;
#pragma GCC unroll 32
  for (int t = 0; t < Count; ++t) {
    if (t > 0 && t % Width == 0) out = opaque(out + out_step);
    if constexpr (Split) {
      store_pieces(out + offsets[t % Width], piece_step, as<words>(sums[t]));
    } else {
      store_whole(out + offsets[t % Width], sums[t]);
    }
  }
}

template <int Width, int Count>
[[gnu::always_inline]] inline void store_codes(const row_product& job, const words (&sums)[Count]) {
  constexpr int height = Count / Width;
  const byte_requantizer& requantize = *job.requantize;
  ints rounded[height][Width];
#pragma GCC unroll 32
  for (int t = 0; t < Count; ++t) {
    rounded[t / Width][t % Width] =
        round_to_ints(to_floats(as<ints>(sums[t])) * load(job.multipliers + (t % Width * lanes)));
  }
  const index_t out_step = job.out_step;
  std::byte* out = job.out;
  const index_t count = job.pixel_codes;
  if (Width == 2 && count == Width * lanes) {
    // Two pixels fill a vector.
#pragma GCC unroll 4
    for (int i = 0; i < height; i += 2) {
      const auto& next = rounded[lesser(i + 1, height - 1)];
      const words codes =
          requantize.saturated({rounded[i][0], rounded[i][1 % Width], next[0], next[1 % Width]});
      store_sides(out, i + 1 < height ? out + out_step : out, pieces_to_pixels(codes));
      out = opaque(out + (2 * out_step));
    }
  } else if (count != 0 || height < 4) {
#pragma GCC unroll 8
    for (const auto& pixel : rounded) {
      const words codes =
          requantize.saturated({pixel[0], pixel[1 % Width], pixel[2 % Width], pixel[3 % Width]});
      store_bytes(out, pieces_to_pixels(codes), count);
      out = opaque(out + out_step);
    }
  } else if constexpr (height >= 4) {
    // The first four pixels and the last, which overlap.
    const index_t piece_step = job.piece_step;
#pragma GCC unroll 8
    for (int t = 0; t < 2 * Width; ++t) {
      const int i = t % 2 * (height - 4);
      const int j = t / 2;
      const words four = requantize.saturated(
          {rounded[i][j], rounded[i + 1][j], rounded[i + 2][j], rounded[i + 3][j]});
      std::byte* const to = out + job.out_vectors[j] + (i * out_step);
      piece_step == 0 ? dense_four::store(to, four) : planar_four{piece_step}.store(to, four);
    }
  }
}

template <int Width, bool ExtraStore, class Vector, int Count>
[[gnu::always_inline]] inline void store_results(const row_product& job,
                                                 const Vector (&sums)[Count]) {
  if constexpr (ExtraStore && std::is_same_v<Vector, floats>) {
    if (job.piece_step != 0) return store_tile<Width, true>(job, sums);
  } else if constexpr (ExtraStore) {
    if (job.requantize != nullptr) return store_codes<Width>(job, sums);
  }
  store_tile<Width, false>(job, sums);
}

template <int Width, int Count>
[[gnu::always_inline]] inline void take_addend(row_product& job, floats (&sums)[Count]) {
  const std::byte* from = job.addend;
  if (from == nullptr) return;
#pragma GCC unroll 32
  for (int t = 0; t < Count; ++t) {
    sums[t] += load_as<floats>(from + (t % Width == 0 ? 0 : job.out_vectors[t % Width]));
    if (t % Width == Width - 1) from = opaque(from + job.out_step);
  }
  job.addend = from;
}

template <int Width>
[[gnu::always_inline]] inline void fetch_outputs(const row_product& job, int pixels) {
  const std::byte* out = job.out + (pixels_ahead * job.out_step);
#pragma GCC unroll 1
  for (; pixels > 0; --pixels, out += job.out_step) {
#pragma GCC unroll 4
    for (int j = 0; j < Width; ++j) __builtin_prefetch(out + job.out_vectors[j], 1);
  }
}

// Each tile fetches a stretch of the weights that come after its own, a little in every turn.
template <class Products, int Width>
class weights_fetcher {
  static constexpr index_t bytes_each = is_fallback ? 0 : turn_words<Products> / 2 * cache_line;

 public:
  weights_fetcher(const std::byte* own, index_t depth, const std::byte* next = nullptr)
      : first_(next != nullptr ? next : own + (depth * Width * vector_bytes)),
        last_(first_ + (depth * Width * vector_bytes)),
        next_(first_) {}

  [[gnu::always_inline]] void start_tile() { next_ = next_ < last_ ? next_ : first_; }
  [[gnu::always_inline]] void operator()() {
#pragma GCC unroll 2
    for (index_t i = 0; i < bytes_each; i += cache_line) __builtin_prefetch(next_ + i, 0, 2);
    next_ += bytes_each;
  }

 private:
  const std::byte* first_;
  const std::byte* last_;
  const std::byte* next_;
};

// One pixel is bound by memory. A few reads from each coming page make hardware stream them all.
[[gnu::always_inline]] inline void fetch_pages_ahead(const std::byte* weights) {
  constexpr index_t page = 4096;
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) __builtin_prefetch(weights + page + (i * (page + 128)), 0, 2);
}

template <class Products, bool ExtraStore, bool Adds, int Width, int Height>
[[gnu::noinline]] void multiply_rows(row_product& job, index_t tiles) {
  using vector = typename Products::vector;
  constexpr index_t word_weights = Width * vector_bytes;
  constexpr int turn = turn_words<Products>;  // Integer inputs are adjacent, and need no ring.
  constexpr index_t turn_weights = turn * word_weights;
  weights_fetcher<Products, Width> fetch_weights(job.weights, job.inputs.depth,
                                                 Adds ? job.next_weights : nullptr);
  const bool fetches_pages = Height == 1 && gains_by_fetching_pages();
  const std::byte* const turns_end = job.weights + ((job.inputs.depth & -turn) * word_weights);
  const std::byte* const end = job.weights + (job.inputs.depth * word_weights);
  for (; tiles > 0; --tiles, job.advance(Height)) {
    pixel_pointers<Height> pixels(job.inputs);
    if (Products::depth == 1 && Height > 1 && job.fetches_outputs)
      fetch_outputs<Width>(job, Height);
    vector sums[Height * Width];
#pragma GCC unroll 32
    for (int t = 0; t < Height * Width; ++t) {
      sums[t] = load_as<vector>(job.starts + (t % Width * lanes));
    }
    vector others[Height * Width]{};
    const std::byte* weights = job.weights;
    fetch_weights.start_tile();
    for (const pair_step* step = job.inputs.steps; weights != turns_end; weights += turn_weights) {
      add_turn<Products, Width, turn>(sums, others, pixels, weights);
      if constexpr (Height > 1) fetch_weights();
      if (fetches_pages) fetch_pages_ahead(weights);
      if constexpr (Products::depth == 1 && Height > 1 && Width > 1 && !is_fallback)
        __builtin_prefetch(pixels.first[0] + pixels.offset + step->ahead, 0, 2);
      if constexpr (Width > 1) pin_each(sums);
      pixels.advance(Products::depth > 1 ? 4 * turn : step->bytes);
      if constexpr (Products::depth == 1) step = opaque(step->next);
    }
    for (; weights != end; weights += word_weights, pixels.advance(4))
      add_word<Products, Width>(sums, pixels, 0, weights);
    if constexpr (Height == 1) {
#pragma GCC unroll 4
      for (int j = 0; j < Width; ++j) sums[j] += others[j];
    }
    opaque_memory(job);  // Else its offsets wait in vector registers, and come back slowly.
    if constexpr (Adds) take_addend<Width>(job, sums);
    job.bounds(sums);
    store_results<Width, ExtraStore>(job, sums);
  }
}

// The tiles that a kernel can reach.
struct tile_schedule {
  std::uint8_t widths = 0;  // Bit w stands for panels of w vectors.
  bool has_tall_tiles = false;
  bool has_low_tiles = false;    // One pixel lower. They make up the remainder of a line.
  bool has_short_lines = false;  // Whose pixels go one at a time.
  bool adds = false;             // A residual, or the sums of an earlier pass.

  [[nodiscard]] constexpr bool has_width(int width) const { return ((widths >> width) & 1) != 0; }
  [[nodiscard]] constexpr bool has_narrower(int width) const { return widths % (1 << width) != 0; }
};
inline constexpr tile_schedule any_tiles{0b11110, true, true, true};

// For lines of `shortest` to `longest` pixels.
constexpr tile_schedule choose_tiles(const panel_split& panels, index_t shortest, index_t longest) {
  const auto narrow = static_cast<int>(panels.narrowest());
  const auto wide = static_cast<int>(panels.widest());
  const bool has_tiles = longest >= lesser(low_tile_pixels(narrow), low_tile_pixels(wide));
  return {static_cast<std::uint8_t>((1 << narrow) | (1 << wide)), has_tiles,
          has_tiles && shortest < evenly_tiled_line,
          shortest < greater(low_tile_pixels(narrow), low_tile_pixels(wide))};
}

// True when a line's tiles take each pixel once, if it has low ones.
constexpr bool is_tiled_exactly(index_t width, index_t pixels) {
  const int low = low_tile_pixels(static_cast<int>(width));
  return pixels < low || divide_up(pixels, tile_pixels(static_cast<int>(width))) * low <= pixels;
}

// What two heights cannot cover exactly, an overlap does.
template <class Products, bool ExtraStore, bool Adds, int Width, bool HasLowTiles>
[[gnu::noinline]] void multiply_long_line(row_product& job, index_t pixels) {
  constexpr int tall = tile_pixels(Width);
  constexpr int low = HasLowTiles ? low_tile_pixels(Width) : tall;
  const index_t tiles = divide_up(pixels, tall);
  const index_t overlap = (tiles * low) - pixels;
  const index_t tall_tiles = HasLowTiles ? greater(-overlap, 0) : 0;
  if (tall_tiles > 0) multiply_rows<Products, ExtraStore, Adds, Width, tall>(job, tall_tiles);
  if (tiles == tall_tiles) return;
  multiply_rows<Products, ExtraStore, Adds, Width, low>(job,
                                                        tiles - tall_tiles - (overlap > 0 ? 1 : 0));
  if (overlap <= 0) return;
  job.advance(-overlap);
  multiply_rows<Products, ExtraStore, Adds, Width, low>(job, 1);
}

template <class Products, bool ExtraStore, tile_schedule Tiles, int Width = widest_panel<Products>>
inline void multiply_panel(row_product& job, index_t width, index_t pixels) {
  if constexpr (Width > 1 && Tiles.has_narrower(Width)) {
    if (width < Width)
      return multiply_panel<Products, ExtraStore, Tiles, Width - 1>(job, width, pixels);
  }
  if constexpr (Tiles.has_width(Width)) {
    constexpr int least = Tiles.has_low_tiles ? low_tile_pixels(Width) : tile_pixels(Width);
    if constexpr (Tiles.has_tall_tiles) {
      if (pixels >= least)
        return multiply_long_line<Products, ExtraStore, Tiles.adds, Width, Tiles.has_low_tiles>(
            job, pixels);
    }
    if constexpr (Tiles.has_short_lines)
      return multiply_rows<Products, ExtraStore, Tiles.adds, Width, 1>(job, pixels);
  }
  left_schedule();
}
