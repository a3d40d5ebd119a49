// The depthwise tile for 8-bit codes and the usual windows. Its staged rows have their padding and
// a constant step, which leaves hardly an instruction but products and requantizing.

struct code_rows {
  const words* inputs;  // Word row 0, at the left of the first output's window.
  index_t pitch;
  window_axis down;  // Its inputs count word rows, and all else image rows.
  index_t columns;
  const std::byte* weights;
  index_t weights_step;
  const std::uint32_t* starts;
  const float* multipliers;
  const byte_requantizer* requantize;  // If null, sums are stored.
  strided out;  // From pixel to pixel. At least four can be written in a row.
  index_t out_row_step;
};

// One row of outputs, four at a time. `Lines` is how many word rows each reads, or 0 if that
// varies.
template <class Products, int Taps, int Stride, int Lines>
class code_row {
  static constexpr int tile = 4;
  static constexpr index_t line_weights = Taps * vector_bytes;

 public:
  [[gnu::always_inline]] code_row(const code_rows& rows, index_t y)
      : start_(load_as<words>(rows.starts)), line_step_(rows.pitch * (Products::depth / 2)) {
    constexpr int depth = Products::depth;
    const index_t top = rows.down.origin + (y * rows.down.stride);
    interval lines{0, Lines != 0 ? Lines : (rows.down.taps + (top & 1) + depth - 1) / depth};
    if (Lines == 0 && depth == 2) lines = steps_inside(top >> 1, 1, lines.last, rows.down.inputs);
    first_ = rows.inputs + ((top >> 1) * rows.pitch) + (lines.first * line_step_);
    weights_ = rows.weights + ((top & 1) * (rows.weights_step >> 1)) + (lines.first * line_weights);
    lines_ = lines.size();
#pragma GCC unroll 8
    for (int i = 0; i < Lines * Taps; ++i)
      kept_[i / Taps][i % Taps] = load_as<words>(weights_ + (i * vector_bytes));
  }

  // `store(address, sums)` finishes four outputs. The last four overlap those before.
  template <class Store>
  [[gnu::always_inline]] void run(index_t columns, strided out, const Store& store) const {
    const words* in = first_;
    const words* const last = in + (greater(columns - tile, 0) * Stride);
    std::byte* const last_out = out.data + (greater(columns - tile, 0) * out.step);
    while (true) {
      do {
        words sums[tile]{start_, start_, start_, start_};
        add_lines(sums, in);
        store(out, sums);
        in += tile * Stride;
        out.data += tile * out.step;
      } while (in <= last);
      if (in == last + (tile * Stride)) return;
      in = last;
      out.data = last_out;
    }
  }

 private:
  [[gnu::always_inline]] static void add_line(words (&sums)[tile], const words* in,
                                              const words (&taps)[Taps]) {
#pragma GCC unroll 16
    for (int i = 0; i < ((tile - 1) * Stride) + Taps; ++i)
      add_to_outputs<Products, Stride>(sums, i, in[i], taps);
  }

  [[gnu::always_inline]] void add_lines(words (&sums)[tile], const words* in) const {
#pragma GCC unroll 2
    for (int line = 0; line < Lines; ++line) add_line(sums, in + (line * line_step_), kept_[line]);
    if constexpr (Lines == 0) {
      const std::byte* const end = weights_ + (lines_ * line_weights);
      for (const std::byte* weights = weights_; weights != end;
           weights += line_weights, in += line_step_) {
        words taps[Taps];
#pragma GCC unroll 8
        for (int k = 0; k < Taps; ++k)
          taps[k] = pinned(load_as<words>(weights + (k * vector_bytes)));
        add_line(sums, in, taps);
      }
    }
  }

  words kept_[greater(Lines, 1)][Taps];
  words start_;
  index_t line_step_;
  const words* first_;
  const std::byte* weights_;
  index_t lines_;
};

struct sums_store {
  [[gnu::always_inline]] void operator()(strided to, const words (&sums)[4]) const {
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) store_whole(to.data + (i * vector_bytes), sums[i]);
  }
};
template <bool Dense>
struct codes_store {
  byte_requantizer requantize;
  floats multiplier;

  [[gnu::always_inline]] void operator()(strided to, const words (&sums)[4]) const {
    const words codes = requantize(sums, multiplier);
    Dense ? store_whole(to.data, codes) : store_quarters(to.data, to.step, codes);
  }
};

template <class Row, class Store>
[[gnu::noinline]] void sum_code_rows(const code_rows& given, const Store& stored) {
  const code_rows rows = given;
  const Store store = stored;
  for (index_t y = 0; y < rows.down.outputs; ++y) {
    Row(rows, y).run(rows.columns, {rows.out.data + (y * rows.out_row_step), rows.out.step}, store);
  }
}

template <class Products, int Taps, int Stride, int Lines>
void sum_code_rows(const code_rows& rows) {
  using row = code_row<Products, Taps, Stride, Lines>;
  if (rows.requantize == nullptr) return sum_code_rows<row>(rows, sums_store{});
  const floats multiplier = load(rows.multipliers);
  if (rows.out.step == lanes)
    return sum_code_rows<row>(rows, codes_store<true>{*rows.requantize, multiplier});
  sum_code_rows<row>(rows, codes_store<false>{*rows.requantize, multiplier});
}

using code_tile = void (*)(const code_rows&);

// Null for other windows. `Taps` and `Stride` are 0 unless the kernel's type fixes them.
template <class Products, int Taps, int Stride>
code_tile code_tile_for(const window_axes& axes) {
  code_tile found = nullptr;
  const auto consider = [&]<int TileTaps, int TileStride>() {
    if constexpr ((Taps == 0 || Taps == TileTaps) && (Stride == 0 || Stride == TileStride)) {
      if (axes.across.taps != TileTaps || axes.across.stride != TileStride) return;
      if constexpr (TileTaps == 3) {
        if (axes.down.taps == 3)
          found = &sum_code_rows<Products, 3, TileStride, 4 / Products::depth>;
      } else {
        found = &sum_code_rows<Products, TileTaps, TileStride, 0>;
      }
    }
  };
  [&]<int... Each>(std::integer_sequence<int, Each...>) {
    (consider.template operator()<3 + (Each / 2 * 2), 1 + (Each % 2)>(), ...);
  }(std::make_integer_sequence<int, 6>{});
  return axes.across.dilation == 1 ? found : nullptr;
}
