// The usual way from sums to 8-bit codes: nearest_even with at most a clamp, four vectors at a
// time.

class byte_requantizer {
  using bytes = elements_of<std::int8_t>;

 public:
  static bool suits(const conv_spec& spec) {
    return spec.key.types.dst.bits() == 8 && spec.activation.function <= activation::kind::clamp &&
           spec.quantization.rounding == rounding::nearest_even;
  }

  byte_requantizer() = default;
  // Unsigned codes are made as signed ones, 128 lower, and have their top bit flipped last.
  explicit byte_requantizer(const conv_spec& spec) {
    const quantizer& dst = spec.quantization.dst;
    const std::int32_t shift = spec.key.types.dst.lowest() + 128;
    const code_range range(spec.key.types.dst, dst.zero_point);
    high_ = range.saturate(splat(spec.activation.high / dst.scale));
    const ints low = round_to_ints(range.saturate(splat(spec.activation.low / dst.scale)));
    low_code_ = bytes{} + static_cast<std::int8_t>(low[0] + dst.zero_point - shift);
    offsets_ =
        as<words>(elements_of<std::int16_t>{} + static_cast<std::int16_t>(dst.zero_point - shift));
    flip_ = words{} + (static_cast<std::uint32_t>(shift) * 0x01010101U);
  }

  // Gives the codes of each vector in turn.
  [[nodiscard, gnu::always_inline]] words operator()(const words* sums, floats multiplier) const {
    ints rounded[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      // Only the upper bound is needed in float: what is too low converts to the lowest integer.
      rounded[i] = round_to_ints(min(to_floats(as<ints>(sums[i])) * multiplier, high_));
    }
    const auto packed = as<bytes>(pack_saturated(rounded, offsets_));
    return pieces_to_pixels(as<words>(packed < low_code_ ? low_code_ : packed)) ^ flip_;
  }

  // One vector of channels of at least four pixels, whose codes go `to.step` bytes apart.
  [[gnu::noinline]] void line(const std::int32_t* sums, index_t pitch, floats multiplier,
                              strided to, index_t pixels) const {
    const byte_requantizer self = *this;  // In registers, which no store can alias.
    while (true) {
      for (; pixels >= 4; pixels -= 4, sums = opaque(sums + (4 * pitch)),
                                       to.data = opaque(to.data + (4 * to.step))) {
        const words four[]{load_as<words>(sums), load_as<words>(sums + pitch),
                           load_as<words>(sums + (2 * pitch)), load_as<words>(sums + (3 * pitch))};
        store_pixels(to, self(four, multiplier));
      }
      if (pixels == 0) return;
      // The last four overlap those before.
      sums -= (4 - pixels) * pitch;
      to.data -= (4 - pixels) * to.step;
      pixels = 4;
    }
  }

  [[gnu::always_inline]] static void store_pixels(strided to, words four) {
    if (to.step == lanes) {
      store_whole(to.data, four);
    } else {
      store_quarters(to.data, to.step, four);
    }
  }

 private:
  floats high_{};
  bytes low_code_{};
  words offsets_{};
  words flip_{};
};
