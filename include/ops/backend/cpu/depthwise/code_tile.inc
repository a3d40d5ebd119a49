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

inline constexpr int code_tile_length = 4;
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
    add_to_outputs<Products, Stride>(sums, i, in[i], taps);
}

// A 3x3 window, with all its weights in registers. They serve every second row.
template <class Products, int Stride>
class small_code_window {
  static constexpr int lines = 4 / Products::depth;

 public:
  static constexpr int stride = Stride;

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

  [[gnu::always_inline]] void add(code_sums& sums, const words* in) const {
    add_code_line<Products, Stride>(sums, in, taps_[0]);
    if constexpr (lines == 2)
      add_code_line<Products, Stride>(sums, opaque(in + line_step_), taps_[1]);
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

  [[gnu::always_inline]] code_window(const code_rows& rows, index_t /*y*/)
      : line_weights_(rows.across.taps * vector_bytes), dilation_(rows.across.dilation) {}

  [[gnu::always_inline]] const words* enter_row(const code_rows& rows, index_t y) {
    lines_ = lines_of<Products::depth>(rows, y);
    end_ = lines_.weights + (lines_.count * line_weights_);
    return lines_.first;
  }

  [[gnu::always_inline]] void add(code_sums& sums, const words* in) const {
    for (const std::byte* weights = lines_.weights; weights != end_; in += lines_.step) {
      if constexpr (Taps > 0) {
        words taps[Taps];
#pragma GCC unroll 8
        for (int k = 0; k < Taps; ++k, weights += vector_bytes)
          taps[k] = pinned(load_as<words>(weights));
        add_code_line<Products, Stride>(sums, in, taps);
      } else {
        const std::byte* const line_end = weights + line_weights_;
        for (const words* tap = in; weights != line_end;
             weights += vector_bytes, tap += dilation_) {
          const words taps[]{load_as<words>(weights)};
#pragma GCC unroll 4
          for (int i = 0; i < code_tile_length; ++i)
            sums[i] = Products::add(sums[i], tap[i * Stride], taps[0]);
        }
      }
      pin_each(sums);
    }
  }

 private:
  index_t line_weights_;
  index_t dilation_;
  code_lines lines_{};
  const std::byte* end_ = nullptr;
};

// Goes through every second row first: those start alike within their word rows.
template <class Window, bool Requantizes>
[[gnu::noinline]] void sum_code_rows(const code_rows& rows) {
  const auto start = load_as<words>(rows.starts);
  const byte_requantizer requantize = Requantizes ? *rows.requantize : byte_requantizer{};
  const floats multiplier = Requantizes ? load(rows.multipliers) : floats{};
  const four_pixels pixels = rows.out_pixels;
  const index_t last_tile = greater(rows.across.outputs - code_tile_length, 0);
  // A row that is shorter than a tile runs into the next, and so must come before it.
  const bool is_short = rows.across.outputs < code_tile_length;
  const index_t apart = is_short ? rows.down.outputs : 1 + (rows.down.stride & 1);
  for (index_t first_row = 0; first_row < apart; ++first_row) {
    Window window(rows, first_row);
    for (index_t y = first_row; y < rows.down.outputs; y += apart) {
      const words* in = window.enter_row(rows, y);
      std::byte* out = rows.out + (y * rows.out_row_step);
      for (index_t left = last_tile;;) {
        code_sums sums{start, start, start, start};
        window.add(sums, in);
        if constexpr (Requantizes) {
          pixels.store(out, requantize(sums, multiplier));
        } else {
#pragma GCC unroll 4
          for (int i = 0; i < code_tile_length; ++i) store_whole(out + (i * vector_bytes), sums[i]);
        }
        if (left == 0) break;
        // The last tile overlaps its neighbour.
        const index_t step = lesser(left, code_tile_length);
        left -= step;
        in = opaque(in + (step * Window::stride));
        out += step * pixels.pixel_step;
      }
    }
  }
}

struct code_tile {
  void (*to_sums)(const code_rows&) = nullptr;
  void (*to_codes)(const code_rows&) = nullptr;
  bool reads_every_row = false;

  template <class Window>
  static constexpr code_tile of(bool every_row = false) {
    return {&sum_code_rows<Window, false>, &sum_code_rows<Window, true>, every_row};
  }
};

// Empty for wide windows, which should skip their padding. `Taps` is 0 unless the kernel's type
// fixes it.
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
    if (adjacent_taps == 5) return code_tile::of<code_window<Products, 5, Stride>>();
  }
  if constexpr (Taps == 0 || Taps == 7) {
    if (adjacent_taps == 7) return code_tile::of<code_window<Products, 7, Stride>>();
  }
  return across.taps <= 7 ? code_tile::of<code_window<Products, 0, Stride>>() : code_tile{};
}
