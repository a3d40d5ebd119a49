// The 3x3 window in 8-bit NHWC, with products of pairs, from tensor to tensor. It rolls along two
// rows of outputs, two vectors of channels at a time. Each column of inputs is widened and zipped
// once, so that a word holds one channel of two rows, and is added to every output that it reaches.

// Zipping deals the channels out within pieces: the lower four of each eight go to half 0.
template <int Half>
struct zipped_channels {
  static constexpr int source(int i, int /*count*/) { return (i / 4 * 8) + (4 * Half) + (i % 4); }
};
template <class Vector>
[[gnu::always_inline]] inline void deal_channels(Vector (&halves)[2], const void* from,
                                                 index_t apart) {
  const auto first = load_as<Vector>(from);
  const auto second = load_as<Vector>(static_cast<const std::byte*>(from) + apart);
  halves[0] = shuffle<4, zipped_channels<0>>(first, second);
  halves[1] = shuffle<4, zipped_channels<1>>(first, second);
}

template <class Products, class Code, int Stride>
class pair_window {
  static constexpr int rows = Stride + 3;
  static constexpr int pairs = (rows + 1) / 2;
  static constexpr index_t vector_weights = rolled_weight_bytes<Products>;
  using column = words[2][pairs];  // By half.
  using sums = words[4];           // Both halves of the upper output, then of the lower.

  // A row of padding is one pixel of real zeros, and has no step.
  struct row_readers {
    const Code* next[rows];
    index_t step[rows];
  };

 public:
  pair_window(const conv_call& call, const byte_requantizer& requantize)
      : requantize_(requantize), call_(call) {
    std::memset(zeros_, call.spec->quantization.src.zero_point, sizeof zeros_);
    padding_ = load_shorts(zeros_);
  }

  // Inputs keep their zero point, so what it adds is taken off the starts.
  [[gnu::always_inline]] void take_weights(const rolled_rows& at, index_t vector) {
    deal_channels(starts_, at.starts + (vector * lanes), vector_bytes);
    deal_channels(multipliers_, at.multipliers + (vector * lanes), vector_bytes);
    words from_zeros[2]{};
#pragma GCC unroll 12
    for (int i = 0; i < 6 * (3 - Stride); ++i) {
      words(&halves)[2] = weights_[i / 6][i / 3 % 2][i % 3];
      deal_channels(halves, at.weights + (vector * vector_weights) + (i * vector_bytes),
                    vector_weights);
      if (i >= 6) continue;
#pragma GCC unroll 2
      for (int h = 0; h < 2; ++h) from_zeros[h] = Products::add(from_zeros[h], padding_, halves[h]);
    }
    starts_[0] -= from_zeros[0];
    starts_[1] -= from_zeros[1];
  }

  // `below` leads to the second row of outputs, and is 0 if there is none.
  [[gnu::always_inline]] void run(const std::byte* src, index_t y, std::byte* out, index_t below) {
    const conv_geometry& g = call_.spec->geometry;
    row_readers in;
#pragma GCC unroll 5
    for (int i = 0; i < rows; ++i) {
      const index_t row = (y * Stride) - g.pad.top + i;
      const bool inside = row >= 0 && row < call_.src.size.h;
      in.next[i] =
          inside ? reinterpret_cast<const Code*>(src) + (row * call_.src.step.row) : +zeros_;
      in.step[i] = inside ? call_.src.step.pixel : 0;
    }
    const index_t out_step = call_.dst.step.pixel;
    const auto width = static_cast<std::size_t>(call_.src.size.w);
    auto x = static_cast<std::size_t>(-g.pad.left);  // It wraps, and so padding is never inside.
    const std::size_t end = x + static_cast<std::size_t>(((g.output.w - 1) * Stride) + 3);
    column inputs;
    sums begun;   // They have their first tap,
    sums nearly;  // and these their second too.
    read(inputs, in, x++ < width);
    begin(begun, inputs);
    if constexpr (Stride == 1) {
      read(inputs, in, x++ < width);
      add_tap<1>(nearly, begun, inputs);
      begin(begun, inputs);
    }
    do {
      if constexpr (Stride == 2) {
        read(inputs, in, x++ < width);
        add_tap<1>(nearly, begun, inputs);
      }
      read(inputs, in, x++ < width);
      sums done;
      add_tap<2>(done, nearly, inputs);
      if constexpr (Stride == 1) add_tap<1>(nearly, begun, inputs);
      pin_each(nearly);  // These products hide the wait for the last ones.
      write(done, out, below);
      begin(begun, inputs);
      out += out_step;
      opaque_memory(*this);  // There are no registers to spare for what does not change.
    } while (x != end);
  }

 private:
  [[gnu::always_inline]] void read(column& inputs, row_readers& in, bool inside) const {
    if (rarely(!inside)) {
#pragma GCC unroll 6
      for (int i = 0; i < 2 * pairs; ++i) inputs[i % 2][i / 2] = padding_;
      return;
    }
#pragma GCC unroll 3
    for (int p = 0; p < pairs; ++p) {
      // The fifth row has no partner, and its weights a zero in that place.
      const words upper = load_shorts(in.next[2 * p]);
      const words lower = load_shorts(in.next[lesser((2 * p) + 1, rows - 1)]);
      inputs[0][p] = zip<2, 0>(upper, lower);
      inputs[1][p] = zip<2, 1>(upper, lower);
    }
#pragma GCC unroll 5
    for (int i = 0; i < rows; ++i) in.next[i] += in.step[i];
  }

  // At stride 1 the lower window starts in the middle of a pair, and at stride 2 a pair later.
  template <int Tap>
  [[gnu::always_inline]] void add_tap(sums& to, const sums& from, const column& inputs) const {
    // Else the compiler loads weights early, and then has to put them on the stack.
    const auto* const fresh = opaque_here(+weights_);
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      const int top = i / 2 * Stride;
      const auto& weights = fresh[top % 2];
      const words* const half = inputs[i % 2] + (top / 2);
      to[i] = Products::add(Products::add(from[i], half[0], weights[0][Tap][i % 2]), half[1],
                            weights[1][Tap][i % 2]);
    }
  }
  [[gnu::always_inline]] void begin(sums& to, const column& inputs) const {
    add_tap<0>(to, {starts_[0], starts_[1], starts_[0], starts_[1]}, inputs);
  }

  // Each piece of the codes has eight channels of the upper output, and then of the lower.
  [[gnu::always_inline]] void write(const sums& done, std::byte* out, index_t below) const {
    const floats four[]{multipliers_[0], multipliers_[1], multipliers_[0], multipliers_[1]};
    const words codes = requantize_(done, four);
    store_sides(out, out + below, shuffle<8, transposed_lanes<pieces>>(codes, codes));
  }

  byte_requantizer requantize_;
  words weights_[3 - Stride][2][3][2];  // By the parity of the top row, pair, tap and half.
  words starts_[2];
  floats multipliers_[2];
  words padding_;
  Code zeros_[2 * lanes];
  const conv_call& call_;
};

// It takes at least two vectors. The last two overlap those before.
template <class Products, class Code, int Stride>
[[gnu::noinline]] void roll_pairs(const conv_call& call, const byte_requantizer& requantize,
                                  const rolled_rows& at) {
  pair_window<Products, Code, Stride> window(call, requantize);
  const index_t dst_row = call.dst.step.row;
  for (index_t next = 0; next < at.vectors; next += 2) {
    const index_t vector = lesser(next, at.vectors - 2);
    window.take_weights(at, vector);
    for (index_t y = at.rows.first; y < at.rows.last; y += 2) {
      window.run(at.src + (vector * lanes), y, at.dst + (y * dst_row) + (vector * lanes),
                 y + 1 < at.rows.last ? dst_row : 0);
    }
  }
}
