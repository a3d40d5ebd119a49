// The usual way from sums to 8-bit codes: nearest_even with at most a clamp, four vectors at a
// time.

class byte_requantizer {
  using bytes = elements_of<std::int8_t>;

 public:
  static constexpr bool suits(const conv_spec& spec) {
    return spec.key.types.dst.bits() == 8 && spec.activation.function <= activation::kind::clamp &&
           spec.quantization.rounding == rounding::nearest_even;
  }

  byte_requantizer() = default;
  // Unsigned codes are made as signed ones, 128 lower, and have their top bit flipped last.
  explicit byte_requantizer(const conv_call& call) {
    const conv_spec& spec = *call.spec;
    const quantizer& dst = spec.quantization.dst;
    const std::int32_t shift = spec.key.types.dst.lowest() + 128;
    const code_range range(spec.key.types.dst, dst.zero_point);
    high_ = range.saturate(splat(spec.activation.high / dst.scale));
    const ints low = round_to_ints(range.saturate(splat(spec.activation.low / dst.scale)));
    low_code_ = bytes{} + static_cast<std::int8_t>(low[0] + dst.zero_point - shift);
    offsets_ =
        as<words>(elements_of<std::int16_t>{} + static_cast<std::int16_t>(dst.zero_point - shift));
    flip_ = words{} + in_each_byte(shift);
    // Below a multiplier of 1 no product leaves the 32-bit integers.
    only_saturates_ = low_code_[0] == -128 && high_[0] == range.highest[0] &&
                      channel_table(call).largest_multiplier() < 1;
  }

  // True when nothing but the codes' own range bounds the results. Then `saturated` will do.
  [[nodiscard]] bool only_saturates() const { return only_saturates_; }
  [[nodiscard, gnu::always_inline]] words saturated(const ints (&rounded)[4]) const {
    return pack_saturated(rounded, offsets_) ^ flip_;
  }

  // Four vectors of sums, each in the place of a pixel. The codes are in piece order.
  [[nodiscard, gnu::always_inline]] words operator()(const words* sums,
                                                     const floats (&multipliers)[4]) const {
    floats scaled[4];
    ints rounded[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) scaled[i] = to_floats(as<ints>(sums[i])) * multipliers[i];
    if (!rarely(!only_saturates_)) {
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) rounded[i] = round_to_ints(scaled[i]);
      return saturated(rounded);
    }
    // Only the upper bound is needed in float: what is too low converts to the lowest integer.
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) rounded[i] = round_to_ints(min(scaled[i], high_));
    const auto codes = as<bytes>(pack_saturated(rounded, offsets_));
    return as<words>(codes < low_code_ ? low_code_ : codes) ^ flip_;
  }
  // Four pixels of the same channels.
  [[nodiscard, gnu::always_inline]] words operator()(const words* sums, floats multiplier) const {
    // With a name, because nvcc fails on a list of vectors as an argument.
    const floats four[]{multiplier, multiplier, multiplier, multiplier};
    return (*this)(sums, four);
  }
  // Four vectors of channels.
  [[nodiscard, gnu::always_inline]] words channels(const words* sums,
                                                   const float* multipliers) const {
    const floats four[]{load(multipliers), load(multipliers + lanes),
                        load(multipliers + (2 * lanes)), load(multipliers + (3 * lanes))};
    return (*this)(sums, four);
  }

  // Pixels whose channels are adjacent.
  [[gnu::noinline]] void pixels(const std::int32_t* sums, index_t pitch, const float* multipliers,
                                strided to, index_t channels, index_t count) const {
    const byte_requantizer self = *this;
    for (index_t c = 0; c < channels; c += vector_bytes) {
      const index_t present = lesser(channels - c, vector_bytes);
      index_t offsets[4];  // Vectors past the last repeat it.
      floats factors[4];
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) {
        offsets[i] = c + lesser(i * lanes, (present - 1) / lanes * lanes);
        factors[i] = load(multipliers + offsets[i]);
      }
      for (index_t x = 0; x < count; ++x) {
        words four[4];
#pragma GCC unroll 4
        for (int i = 0; i < 4; ++i) four[i] = load_as<words>(sums + (x * pitch) + offsets[i]);
        store_bytes(to.data + (x * to.step) + c, pieces_to_pixels(self(four, factors)), present);
      }
    }
  }

  // One vector of channels of at least four pixels. The last four overlap those before.
  [[gnu::noinline]] void line(const std::int32_t* sums, index_t pitch, floats multiplier,
                              std::byte* to, four_pixels form, index_t pixels) const {
    const byte_requantizer self = *this;  // In registers, which no store can alias.
    for (index_t left = pixels - 4;;) {
      const words four[]{load_as<words>(sums), load_as<words>(sums + pitch),
                         load_as<words>(sums + (2 * pitch)), load_as<words>(sums + (3 * pitch))};
      form.store(to, self(four, multiplier));
      if (left == 0) return;
      const index_t step = lesser(left, 4);
      left -= step;
      sums = opaque(sums + (step * pitch));
      to += step * form.pixel_step;
    }
  }

 private:
  floats high_{};
  bytes low_code_{};
  words offsets_{};
  words flip_{};
  bool only_saturates_ = false;
};
