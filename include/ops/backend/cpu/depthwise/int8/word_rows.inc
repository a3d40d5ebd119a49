// Staging 8-bit pixels as rows of words for integer products. Word row r holds, for each channel,
// the `Depth` codes from image row 2r down. So one product does that many taps of a column.

template <int Depth>
class word_stager {
 public:
  // Every band that it stages has the rows and columns of this one.
  word_stager(const conv_call& call, patch_mover read, staged_band& band, std::byte* inputs,
              std::byte* codes)
      : src_(call.src),
        read_(read),
        form_(four_pixels::of(call.src)),
        words_(reinterpret_cast<words*>(inputs)),
        codes_(reinterpret_cast<std::uint8_t*>(codes)),
        pitch_(greater(band.across.slots, 4)),
        word_rows_((band.down.slots + 1) / 2),
        rows_{0, band.down.slots},
        columns_{0, band.across.slots},
        flip_(sign_flip(*call.spec)),
        zero_(flipped_zero_point(*call.spec)) {
    if (band.is_spread() || band.across.pixels < 4) return;
    // Only the pixels are staged. The padding around them is made from nothing.
    rows_ = {band.down.first_slot, band.down.first_slot + band.down.pixels};
    columns_ = {band.across.first_slot, band.across.first_slot + band.across.pixels};
    for (staged_axis* axis : {&band.down, &band.across}) {
      axis->slots = axis->pixels;
      axis->first_slot = 0;
    }
    const words zeros = Depth == 4 ? words{} + in_each_byte(zero_) : words{};
    for (const interval padding : {interval{0, columns_.first}, interval{columns_.last, pitch_}}) {
      for (index_t x = padding.first; x < padding.last; ++x) {
        for (index_t r = 0; r < word_rows_; ++r) words_[(r * pitch_) + x] = zeros;
      }
    }
  }

  void describe(plane_set& planes) const {
    planes.src = reinterpret_cast<const std::byte*>(words_);
    planes.src_step = {0, 0, pitch_ * vector_bytes, vector_bytes};
    planes.down.inputs = word_rows_;
  }

  [[nodiscard]] bool reads_in_place(const staged_band& band) const {
    return !band.is_spread() && band.channels.are_plain() && four_pixels::suit(src_, band.pixels());
  }

  // For a band that it reads in place.
  void stage_from(const staged_band& band, index_t c) const {
    const std::byte* const first =
        src_.at<std::byte>(band.n, c, band.down.first_pixel, band.across.first_pixel);
    const index_t row_step = src_.step.row * band.down.pixel_step;
    if (form_.plane_step != 0) return interleave(first, row_step, planar_four{form_.plane_step});
    if (form_.pixel_step == lanes) return interleave(first, row_step, dense_four{});
    interleave(first, row_step, strided_four{form_.pixel_step});
  }

  void operator()(const staged_band& band, plane_set& planes) const {
    describe(planes);
    if (reads_in_place(band)) return stage_from(band, band.channels.first);
    stage_band(src_, read_, band, zero_ ^ flip_, codes_);
    interleave(reinterpret_cast<const std::byte*>(codes_), band.across.slots * lanes, dense_four{});
  }

 private:
  // Four pixels at a time down all the rows, so that quads can keep the pair of rows above.
  template <class Four>
  [[gnu::noinline]] void interleave(const std::byte* first_row, index_t row_step, Four form) const {
    const words flip = words{} + in_each_byte(flip_);
    const words zeros = words{} + in_each_byte(zero_);
    const std::uint8_t zero = zero_;
    const auto present = static_cast<std::size_t>(rows_.size());
    const index_t first = -rows_.first;
    const index_t end = first + (2 * word_rows_) + Depth - 2;
    const index_t pixels = columns_.size();
    const index_t pitch = pitch_;
    words* const first_out = words_ + columns_.first;
    for (index_t next = 0; next < pixels; next += 4) {
      const index_t x = bounded(pixels - 4, 0, next);
      const std::byte* in = first_row + (first * row_step) + (x * form.pixel_step);
      words* out = first_out + x;
      words above[2]{};
      for (index_t row = first; row < end; row += 2, in = opaque(in + (2 * row_step))) {
        words pairs[2];
#pragma GCC unroll 2
        for (int i = 0; i < 2; ++i) {
          const bool inside = !rarely(static_cast<std::size_t>(row + i) >= present);
          pairs[i] = inside ? form.load(in + (i * row_step)) ^ flip : zeros;
        }
        pack_planes<1>(pairs);
#pragma GCC unroll 2
        for (int i = 0; i < 2; ++i) {
          out[2 * i] =
              Depth == 4 ? zip<2, 0>(above[i], pairs[i]) : centred_pairs<0>(pairs[i], zero);
          out[(2 * i) + 1] =
              Depth == 4 ? zip<2, 1>(above[i], pairs[i]) : centred_pairs<1>(pairs[i], zero);
          above[i] = pairs[i];
        }
        // The first quads lack their upper half, and are overwritten.
        if (Depth == 2 || row != first) out += pitch;
      }
    }
  }

  const tensor& src_;
  patch_mover read_;
  four_pixels form_;
  words* words_;
  std::uint8_t* codes_;
  index_t pitch_;
  index_t word_rows_;
  interval rows_;  // The slots that hold pixels.
  interval columns_;
  std::uint8_t flip_;
  std::uint8_t zero_;
};
