// The depthwise tiles for 8-bit codes and short windows. Their staged rows have their padding and a
// constant step, which leaves hardly an instruction but products and requantizing.

struct code_rows {
  const words* inputs;  // Word row 0, at the left of the first output's window.
  index_t pitch;
  window_axis down;  // Its inputs count word rows, and all else image rows.
  window_axis across;
  const std::byte* weights;
  index_t weights_step;
  const std::uint32_t* starts;
  const float* multipliers;
  const byte_requantizer* requantize;  // If null, sums are stored.
  std::byte* out;                      // At least four pixels can be written in a row.
  four_pixels out_pixels;
  index_t out_row_step;
};

using code_sums = words[code_tile_length];

// The word rows that one row of outputs reads, and their weights.
struct code_lines {
  const words* first;
  const std::byte* weights;
  index_t count;
  index_t step;
};

// Rows of padding are skipped where they would add nothing.
template <int Depth>
[[gnu::always_inline]] inline code_lines lines_of(const code_rows& rows, index_t y) {
  const index_t top = rows.down.origin + (y * rows.down.stride);
  const index_t step = rows.pitch * (Depth / 2);
  interval lines{0, (rows.down.taps + (top & 1) + Depth - 1) / Depth};
  if (Depth == 2) lines = steps_inside(top >> 1, 1, lines.last, rows.down.inputs);
  return {rows.inputs + ((top >> 1) * rows.pitch) + (lines.first * step),
          rows.weights + ((top & 1) * (rows.weights_step >> 1)) +
              (lines.first * rows.across.taps * vector_bytes),
          lines.size(), step};
}

template <class Products, int Stride, int Taps>
[[gnu::always_inline]] inline void add_code_line(code_sums& sums, const words* in,
                                                 const words (&taps)[Taps]) {
#pragma GCC unroll 16
  for (int i = 0; i < ((code_tile_length - 1) * Stride) + Taps; ++i)
    add_to_outputs<Products, Stride>(sums, sums, i, in[i], taps);
}

// A 3x3 window, with all its weights in registers. They serve every second row.
template <class Products, int Stride>
class small_code_window {
  static constexpr int lines = 4 / Products::depth;

 public:
  static constexpr int stride = Stride;
  static constexpr bool pairs_tiles = false;

  [[gnu::always_inline]] small_code_window(const code_rows& rows, index_t y)
      : line_step_(rows.pitch) {
    const index_t top = rows.down.origin + (y * rows.down.stride);
    const std::byte* const weights = rows.weights + ((top & 1) * (rows.weights_step >> 1));
#pragma GCC unroll 8
    for (int i = 0; i < lines * 3; ++i)
      taps_[i / 3][i % 3] = load_as<words>(weights + (i * vector_bytes));
  }

  [[gnu::always_inline]] static const words* enter_row(const code_rows& rows, index_t y) {
    return rows.inputs + (((rows.down.origin + (y * rows.down.stride)) >> 1) * rows.pitch);
  }

  [[gnu::always_inline]] void add(code_sums (&sums)[1], const words* in, index_t /*apart*/) const {
    add_code_line<Products, Stride>(sums[0], in, taps_[0]);
    if constexpr (lines == 2)
      add_code_line<Products, Stride>(sums[0], opaque(in + line_step_), taps_[1]);
  }

 private:
  words taps_[lines][3];
  index_t line_step_;
};

// A window of any height. If `Taps` is 0, it has any width and dilation too, and shares no loads.
template <class Products, int Taps, int Stride>
class code_window {
 public:
  static constexpr int stride = Stride;
  // Products that add by themselves are long chains, of which four would wait for each other.
  static constexpr bool pairs_tiles = Products::temporaries == 0;

  [[gnu::always_inline]] code_window(const code_rows& rows, index_t /*y*/)
      : line_weights_(rows.across.taps * vector_bytes), dilation_(rows.across.dilation) {}

  [[gnu::always_inline]] const words* enter_row(const code_rows& rows, index_t y) {
    lines_ = lines_of<Products::depth>(rows, y);
    end_ = lines_.weights + (lines_.count * line_weights_);
    return lines_.first;
  }

  // The tiles lie `apart` words from each other.
  template <int Tiles>
  [[gnu::always_inline]] void add(code_sums (&sums)[Tiles], const words* in, index_t apart) const {
    for (const std::byte* weights = lines_.weights; weights != end_; in += lines_.step) {
      if constexpr (Taps > 0) {
        add_line(sums, in, opaque(in + apart), weights);
        weights += Taps * vector_bytes;
      } else {
        const std::byte* const line_end = weights + line_weights_;
        for (const words* tap = in; weights != line_end;
             weights += vector_bytes, tap += dilation_) {
          const auto factor = load_as<words>(weights);
#pragma GCC unroll 8
          for (int i = 0; i < 4 * Tiles; ++i) {
            words& sum = sums[i / 4][i % 4];
            sum = Products::add(sum, tap[(i / 4 * apart) + (i % 4 * Stride)], factor);
          }
        }
      }
#pragma GCC unroll 2
      for (code_sums& each : sums) pin_each(each);
    }
  }

 private:
  // Tap by tap, so that no product follows one that it depends on. At stride 2 the even taps come
  // first, which keeps few inputs in registers.
  template <int Tiles>
  [[gnu::always_inline]] static void add_line(code_sums (&sums)[Tiles], const words* first,
                                              const words* second, const std::byte* weights) {
    words inputs[Tiles][((code_tile_length - 1) * Stride) + Taps];
#pragma GCC unroll 8
    for (int turn = 0; turn < Taps; ++turn) {
      const int k = Stride == 1 ? turn : 2 * turn % Taps;
      const words tap = pinned(load_as<words>(weights + (k * vector_bytes)));
#pragma GCC unroll 8
      for (int i = 0; i < 4 * Tiles; ++i) {
        const int column = (i % 4 * Stride) + k;
        words& input = inputs[i / 4][column];
        if (k < Stride || i % 4 == 3) input = pinned((i < 4 ? first : second)[column]);
        sums[i / 4][i % 4] = Products::add(sums[i / 4][i % 4], input, tap);
      }
    }
  }

  index_t line_weights_;
  index_t dilation_;
  code_lines lines_{};
  const std::byte* end_ = nullptr;
};

template <class Window, bool Requantizes>
class code_row {
 public:
  [[gnu::always_inline]] explicit code_row(const code_rows& rows)
      : requantize_(Requantizes ? *rows.requantize : byte_requantizer{}),
        start_(load_as<words>(rows.starts)),
        multiplier_(Requantizes ? load(rows.multipliers) : floats{}),
        pixels_(rows.out_pixels),
        last_tile_(greater(rows.across.outputs - code_tile_length, 0)) {}

  // The last tile overlaps its neighbour.
  [[gnu::always_inline]] void run(const Window& window, const words* in, std::byte* out) const {
    for (index_t left = last_tile_;;) {
      index_t step = 0;
      if (Window::pairs_tiles && left > 0) {
        step = lesser(left, code_tile_length);
        sum<Window::pairs_tiles ? 2 : 1>(window, in, out, step);
      } else {
        sum<1>(window, in, out, 0);
      }
      if (left == step) return;
      step = lesser(left, step + code_tile_length);
      left -= step;
      in = opaque(in + (step * Window::stride));
      out += step * pixels_.pixel_step;
    }
  }

 private:
  template <int Tiles>
  [[gnu::always_inline]] void sum(const Window& window, const words* in, std::byte* out,
                                  index_t apart) const {
    code_sums sums[Tiles];
#pragma GCC unroll 8
    for (int i = 0; i < 4 * Tiles; ++i) sums[i / 4][i % 4] = start_;
    window.add(sums, in, apart * Window::stride);
#pragma GCC unroll 2
    for (int t = 0; t < Tiles; ++t, out += apart * pixels_.pixel_step) {
      if constexpr (Requantizes) {
        pixels_.store(out, requantize_(sums[t], multiplier_));
      } else {
#pragma GCC unroll 4
        for (int i = 0; i < code_tile_length; ++i)
          store_whole(out + (i * vector_bytes), pinned(sums[t][i]));
      }
    }
  }

  byte_requantizer requantize_;
  words start_;
  floats multiplier_;
  four_pixels pixels_;
  index_t last_tile_;
};

// Goes through every second row first: those start alike within their word rows.
template <class Window, bool Requantizes>
[[gnu::noinline]] void sum_code_rows(const code_rows& rows) {
  const code_row<Window, Requantizes> row(rows);
  // A row that is shorter than a tile runs into the next, and so must come before it.
  const bool is_short = rows.across.outputs < code_tile_length;
  const index_t apart = is_short ? rows.down.outputs : 1 + (rows.down.stride & 1);
  for (index_t first_row = 0; first_row < apart; ++first_row) {
    Window window(rows, first_row);
    for (index_t y = first_row; y < rows.down.outputs; y += apart) {
      const words* const in = window.enter_row(rows, y);
      row.run(window, in, rows.out + (y * rows.out_row_step));
    }
  }
}

// For products that take two instructions, and 16 registers. Each reads its input from memory,
// which leaves the registers to the sums. They are stored as two fours that share a pixel.
template <class Products, int Taps, int Stride>
[[gnu::noinline]] void sum_long_code_tiles(const code_rows& rows) {
  const byte_requantizer requantize = *rows.requantize;
  const four_pixels pixels = rows.out_pixels;
  const index_t outputs = rows.across.outputs;
  for (index_t y = 0; y < rows.down.outputs; ++y) {
    const code_lines lines = lines_of<Products::depth>(rows, y);
    const std::byte* const end = lines.weights + (lines.count * Taps * vector_bytes);
    for (index_t next = 0; next < outputs; next += long_code_tile) {
      const index_t x = lesser(next, outputs - long_code_tile);
      words sums[long_code_tile];
#pragma GCC unroll 8
      for (words& sum : sums) sum = load_as<words>(rows.starts);
      const words* in = lines.first + (x * Stride);
      for (const std::byte* weights = lines.weights; weights != end; in += lines.step) {
#pragma GCC unroll 8
        for (int k = 0; k < Taps; ++k, weights += vector_bytes) {
          const words tap = pinned(load_as<words>(weights));
          in = opaque_here(in);
#pragma GCC unroll 8
          for (int i = 0; i < long_code_tile; ++i)
            sums[i] = Products::add(sums[i], in[(i * Stride) + k], tap);
        }
        pin_each(sums);
      }
      std::byte* const out = rows.out + (y * rows.out_row_step) + (x * pixels.pixel_step);
      const floats multiplier = load(rows.multipliers);
      constexpr int second = long_code_tile - 4;
      pixels.store(out, requantize(sums, multiplier));
      pixels.store(out + (second * pixels.pixel_step), requantize(sums + second, multiplier));
    }
  }
}

// Unless short tiles cover the row much better.
template <class Products, int Taps, int Stride>
[[gnu::noinline]] void sum_rows_to_codes(const code_rows& rows) {
  const index_t outputs = rows.across.outputs;
  const bool is_long = outputs >= long_code_tile &&
                       round_up(outputs, long_code_tile) <= round_up(outputs, 4) + (outputs / 16);
  is_long ? sum_long_code_tiles<Products, Taps, Stride>(rows)
          : sum_code_rows<code_window<Products, Taps, Stride>, true>(rows);
}

struct code_tile {
  void (*to_sums)(const code_rows&) = nullptr;
  void (*to_codes)(const code_rows&) = nullptr;
  bool reads_every_row = false;

  template <class Window>
  static constexpr code_tile of(bool every_row = false) {
    return {&sum_code_rows<Window, false>, &sum_code_rows<Window, true>, every_row};
  }
  template <class Products, int Taps, int Stride>
  static constexpr code_tile of_length() {
    code_tile tile = of<code_window<Products, Taps, Stride>>();
    if constexpr (Products::temporaries > 0 && has_few_registers)
      tile.to_codes = &sum_rows_to_codes<Products, Taps, Stride>;
    return tile;
  }
};

// Wide windows have none, since they should skip their padding.
constexpr bool has_code_tile(const window_axis& across) {
  return across.taps <= 7 && across.stride <= 2;
}

// `Taps` is 0 for any.
template <class Products, int Taps, int Stride>
code_tile code_tile_for(const window_axes& axes) {
  const window_axis& across = axes.across;
  if (across.stride != Stride) return {};
  const index_t adjacent_taps = across.dilation == 1 ? across.taps : 0;
  if constexpr (Taps == 0 || Taps == 3) {
    if (adjacent_taps == 3 && axes.down.taps == 3)
      return code_tile::of<small_code_window<Products, Stride>>(true);
  }
  if constexpr (Taps == 0 || Taps == 5) {
    if (adjacent_taps == 5) return code_tile::of_length<Products, 5, Stride>();
  }
  if constexpr (Taps == 0 || Taps == 7) {
    if (adjacent_taps == 7) return code_tile::of_length<Products, 7, Stride>();
  }
  return has_code_tile(across) ? code_tile::of<code_window<Products, 0, Stride>>() : code_tile{};
}
