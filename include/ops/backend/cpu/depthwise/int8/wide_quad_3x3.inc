// The 3x3 window in 8-bit NHWC, with products of quads, four vectors of channels at a time. A pixel
// of those is one load or store, where `quad_window` moves quarters of four pixels. The words are
// the same: one channel of a column, from four rows.

template <class Products, int Stride>
class wide_quad_window {
  static constexpr int tracks = Stride == 1 ? 2 : 1;
  static constexpr int lines = tracks + 2;
  using column = words[4];  // By vector.

  // A row of padding is one pixel of real zeros, and has no step.
  struct row_readers {
    const std::byte* next[lines];
    index_t step[lines];
  };

 public:
  [[gnu::always_inline]] wide_quad_window(const conv_call& call, const byte_requantizer& requantize)
      : requantize_(requantize),
        flip_(words{} + in_each_byte(sign_flip(*call.spec))),
        padding_(words{} + in_each_byte(flipped_zero_point(*call.spec))),
        call_(call) {}

  // `below` leads to the second row of outputs, and is 0 if there is none.
  [[gnu::always_inline]] void run(const rolled_rows& at, index_t y, index_t below) const {
    const conv_geometry& g = call_.spec->geometry;
    const words zeros = padding_ ^ flip_;
    row_readers in;
#pragma GCC unroll 4
    for (int i = 0; i < lines; ++i) {
      const index_t row = (y * Stride) - g.pad.top + i;
      const bool inside = row >= 0 && row < call_.src.size.h;
      in.next[i] =
          inside ? at.src + (row * call_.src.step.row) : reinterpret_cast<const std::byte*>(&zeros);
      in.step[i] = inside ? call_.src.step.pixel : 0;
    }
    std::byte* out = at.dst + (y * call_.dst.step.row);
    const index_t out_step = call_.dst.step.pixel;
    const auto width = static_cast<std::size_t>(call_.src.size.w);
    auto x = static_cast<std::size_t>(-g.pad.left);  // It wraps, and so padding is never inside.
    const std::size_t end = x + static_cast<std::size_t>(((g.output.w - 1) * Stride) + 3);
    column taps[3];
    if constexpr (Stride == 1) read(taps[1], in, x++ < width);
    read(taps[2], in, x++ < width);
    do {
#pragma GCC unroll 8
      for (int i = 0; i < 4 * (3 - Stride); ++i) taps[i / 4][i % 4] = taps[(i / 4) + Stride][i % 4];
#pragma GCC unroll 2
      for (int k = 3 - Stride; k < 3; ++k) read(taps[k], in, x++ < width);
      write(at, taps, out, below);
      out += out_step;
    } while (x != end);
  }

 private:
  [[gnu::always_inline]] void read(column& inputs, row_readers& in, bool inside) const {
    if (rarely(!inside)) {
#pragma GCC unroll 4
      for (words& vector : inputs) vector = padding_;
      return;
    }
#pragma GCC unroll 4
    for (int i = 0; i < lines; ++i) {
      inputs[i] = dense_four::load(in.next[i]) ^ flip_;
      in.next[i] += in.step[i];
    }
    if constexpr (lines == 3) inputs[3] = inputs[2];
    pack_planes<1>(inputs);
  }

  // Backwards, so that the first row wins where there is no second.
  [[gnu::always_inline]] void write(const rolled_rows& at, const column (&taps)[3], std::byte* out,
                                    index_t below) const {
    words sums[tracks][4];
#pragma GCC unroll 24
    for (int i = 0; i < 12 * tracks; ++i) {
      const int k = i / (4 * tracks);
      const int t = i / 4 % tracks;
      const int v = i % 4;
      const auto weights = load_as<words>(
          at.weights + (v * rolled_weight_bytes<Products>)+(((3 * t) + k) * vector_bytes));
      sums[t][v] = Products::add(k == 0 ? load_as<words>(at.starts + (v * lanes)) : sums[t][v],
                                 taps[k][v], weights);
    }
#pragma GCC unroll 2
    for (int t = tracks - 1; t >= 0; --t)
      dense_four::store(out + (t * below), requantize_.channels(sums[t], at.multipliers));
  }

  byte_requantizer requantize_;
  words flip_;
  words padding_;
  const conv_call& call_;
};

// It leaves in `at` the vectors that fill no four.
template <class Products, int Stride>
[[gnu::noinline]] void roll_wide_quads(const conv_call& call, const byte_requantizer& requantize,
                                       rolled_rows& left) {
  const wide_quad_window<Products, Stride> window(call, requantize);
  rolled_rows at = left;
  for (; at.vectors >= 4; at.skip<Products>(4, vector_bytes, vector_bytes)) {
    for (index_t y = at.rows.first; y < at.rows.last; y += 3 - Stride)
      window.run(at, y, y + 1 < at.rows.last ? call.dst.step.row : 0);
  }
  left = at;
}
