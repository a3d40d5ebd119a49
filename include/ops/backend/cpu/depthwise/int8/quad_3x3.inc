// The 3x3 window in 8-bit codes, with products of quads, from tensor to tensor. It rolls along rows
// and interleaves their bytes in registers: a word holds one channel of a column, from four rows.
// At stride 1 those serve two rows of outputs.

template <class Products, int Stride, class Four>
class quad_window {
  static constexpr int tracks = Stride == 1 ? 2 : 1;
  static constexpr int lines = tracks + 2;
  using columns = words[4];

 public:
  [[gnu::always_inline]] quad_window(const conv_call& call, const byte_requantizer& requantize,
                                     Four src, Four dst)
      : requantize_(requantize),
        flip_(words{} + in_each_byte(sign_flip(*call.spec))),
        padding_(words{} + in_each_byte(flipped_zero_point(*call.spec))),
        src_(src),
        dst_(dst),
        inputs_(call.src.size.w),
        outputs_(call.dst.size.w),
        left_(call.spec->geometry.pad.left) {}

  [[gnu::always_inline]] void take_weights(const rolled_rows& vector) {
    multiplier_ = load(vector.multipliers);
#pragma GCC unroll 2
    for (int t = 0; t < tracks; ++t) {
      starts_[t] = load_as<words>(vector.starts);
#pragma GCC unroll 3
      for (int k = 0; k < 3; ++k)
        weights_[t][k] = load_as<words>(vector.weights + (((3 * t) + k) * vector_bytes));
    }
  }

  // A line of padding reads any row. Its weights become zero, and what they would have added goes
  // to the start. `kept` has all bits set in the bytes of the other lines.
  [[gnu::always_inline]] void drop_lines(std::uint32_t kept) {
#pragma GCC unroll 8
    for (int i = 0; i < 3 * tracks; ++i) {
      words& weights = weights_[i / 3][i % 3];
      starts_[i / 3] = Products::add(starts_[i / 3], padding_, weights & ~kept);
      weights &= kept;
    }
  }

  // `apart` leads from the first line to each other, and `below` to the second row of outputs.
  [[gnu::always_inline]] void run(const std::byte* in, const index_t (&apart)[4], std::byte* out,
                                  index_t below) const {
    if constexpr (Stride == 1) {
      run_adjacent(in, apart, out, below);
    } else {
      run_strided(in, apart, out);
    }
  }

 private:
  [[gnu::always_inline]] void read(columns& four, const std::byte* in,
                                   const index_t (&apart)[4]) const {
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i)
      four[i] = i < lines ? src_.load(opaque(in) + (i == 0 ? 0 : apart[i])) ^ flip_ : four[i - 1];
    pack_planes<1>(four);
  }

  // Backwards, so that the first row wins where there is no second.
  template <int Count>
  [[gnu::always_inline]] void write(const words (&inputs)[Count], std::byte* out,
                                    index_t below) const {
    words sums[tracks][4];
#pragma GCC unroll 24
    for (int i = 0; i < 12 * tracks; ++i) {
      const int k = i / (4 * tracks);
      const int t = i / 4 % tracks;
      words& sum = sums[t][i % 4];
      sum = Products::add(k == 0 ? starts_[t] : sum, inputs[(i % 4 * Stride) + k], weights_[t][k]);
    }
#pragma GCC unroll 2
    for (int t = tracks - 1; t >= 0; --t)
      dst_.store(out + (t * below), requantize_(sums[t], multiplier_));
  }

  // A row with one column of padding at each end. The last four overlap those before.
  [[gnu::always_inline]] void run_adjacent(const std::byte* in, const index_t (&apart)[4],
                                           std::byte* out, index_t below) const {
    words before = padding_;
    columns now;
    read(now, in, apart);
    for (index_t left = outputs_ - 4; left > 0;) {
      const index_t step = lesser(left, 4);
      left -= step;
      in += step * src_.pixel_step;
      columns next;
      read(next, in, apart);
      words after = next[0];
      words last = now[3];
      if (rarely(step < 4)) {
        after = step == 1 ? next[3] : step == 2 ? next[2] : next[1];
        last = step == 1 ? now[0] : step == 2 ? now[1] : now[2];
      }
      write({before, now[0], now[1], now[2], now[3], after}, out, below);
      out += step * dst_.pixel_step;
      before = last;
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) now[i] = next[i];
    }
    write({before, now[0], now[1], now[2], now[3], padding_}, out, below);
  }

  // Four outputs take nine columns: the last of those before, and eight more.
  [[gnu::always_inline]] void run_strided(const std::byte* row, const index_t (&apart)[4],
                                          std::byte* out) const {
    words before = padding_;
    bool has_before = left_ == 1;
    for (index_t x = 0;;) {
      const index_t first = (2 * x) - left_;
      const std::byte* const in = row + (first * src_.pixel_step);
      columns a;
      columns b;
      if (first + 8 == inputs_) {
        read(a, in, apart);
        read(b, in + (4 * src_.pixel_step), apart);
        return write({a[0], a[1], a[2], a[3], b[0], b[1], b[2], b[3], padding_},
                     out + (x * dst_.pixel_step), 0);
      }
      if (rarely(!has_before)) {
        read(a, in, apart);
        before = a[0];
      }
      read(a, in + src_.pixel_step, apart);
      read(b, in + (5 * src_.pixel_step), apart);
      write({before, a[0], a[1], a[2], a[3], b[0], b[1], b[2], b[3]}, out + (x * dst_.pixel_step),
            0);
      if (x + 4 == outputs_) return;
      before = b[3];
      has_before = x + 8 <= outputs_;
      x = lesser(x + 4, outputs_ - 4);
    }
  }

  byte_requantizer requantize_;
  words flip_;
  words padding_;
  words weights_[tracks][3]{};
  words starts_[tracks]{};
  floats multiplier_{};
  Four src_;
  Four dst_;
  index_t inputs_;
  index_t outputs_;
  index_t left_;
};

template <class Products, int Stride, class Four>
[[gnu::noinline]] void roll_quads(const conv_call& call, const byte_requantizer& requantize,
                                  Four src, Four dst, rolled_rows at) {
  constexpr index_t tracks = Stride == 1 ? 2 : 1;
  quad_window<Products, Stride, Four> window(call, requantize, src, dst);
  const index_t height = call.src.size.h;
  const index_t pad = call.spec->geometry.pad.top;
  const index_t src_row = call.src.step.row;
  const index_t dst_row = call.dst.step.row;
  const index_t src_vector = call.src.channel_offset(lanes);
  const index_t dst_vector = call.dst.channel_offset(lanes);
  for (; at.vectors > 0; at.skip<Products>(1, src_vector, dst_vector)) {
    bool has_weights = false;
    for (index_t y = at.rows.first; y < at.rows.last; y += tracks) {
      if (!has_weights) window.take_weights(at);
      const index_t top = (y * Stride) - pad;
      const std::byte* in = at.src + (top * src_row);
      index_t apart[]{0, src_row, 2 * src_row, 3 * src_row};
      has_weights = top >= 0 && top + tracks + 2 <= height;
      if (!has_weights) {
        // Only the first line can lie above the image.
        const index_t present = lesser(height - top, 4);
        window.drop_lines((~0U >> (32 - (8 * present))) & (top < 0 ? ~0xFFU : ~0U));
        const index_t skipped = top < 0 ? src_row : 0;
        in += skipped;
#pragma GCC unroll 3
        for (int i = 1; i < 4; ++i) apart[i] = i < present ? apart[i] - skipped : 0;
      }
      window.run(in, apart, at.dst + (y * dst_row), y + 1 < at.rows.last ? dst_row : 0);
    }
  }
}
