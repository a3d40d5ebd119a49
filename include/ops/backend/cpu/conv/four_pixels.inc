// Moving four neighbouring pixels of one vector of 8-bit channels. In a register they are in piece
// order: lane j of each piece holds that piece's four channels of pixel j. Unpacking and packing
// within pieces turns that into one pixel to a vector, and back.

// The pixels follow each other without gaps.
struct dense_four {
  static constexpr index_t pixel_step = lanes;

  [[gnu::always_inline]] static words load(const std::byte* from) {
    return pixels_to_pieces(load_as<words>(from));
  }
  [[gnu::always_inline]] static void store(std::byte* to, words four) {
    store_whole(to, pieces_to_pixels(four));
  }
};

struct strided_four {
  index_t pixel_step;

  [[nodiscard, gnu::always_inline]] words load(const std::byte* from) const {
    return pixels_to_pieces(load_quarters(from, pixel_step));
  }
  [[gnu::always_inline]] void store(std::byte* to, words four) const {
    store_quarters(to, pixel_step, pieces_to_pixels(four));
  }
};

// Each piece lies in a plane of its own, as it is.
struct planar_four {
  static constexpr index_t pixel_step = 4;
  index_t plane_step;

  [[nodiscard, gnu::always_inline]] words load(const std::byte* from) const {
    return load_pieces(from, plane_step);
  }
  [[gnu::always_inline]] void store(std::byte* to, words four) const {
    store_pieces(to, plane_step, four);
  }
};

// Any of those.
struct four_pixels {
  index_t pixel_step = lanes;
  index_t plane_step = 0;  // 0 unless it is planar.

  // True when the patch has four pixels to a row, and its vectors of channels can be moved in
  // place.
  static bool suit(const tensor& whole, const patch& part) {
    return part.columns >= 4 &&
           (in_whole_vectors(whole, part) ||
            (whole.block() == 4 && whole.step.pixel == 4 && part.c % 4 == 0 &&
             round_up(part.channels, 4) % lanes == 0 &&
             (part.channels % 4 == 0 || part.c + part.channels == whole.size.c)));
  }
  static four_pixels of(const tensor& whole) {
    return {whole.step.pixel, whole.block() == 4 && pieces > 1 ? whole.step.plane : 0};
  }

  [[gnu::always_inline]] void store(std::byte* to, words four) const {
    if (plane_step != 0) return planar_four{plane_step}.store(to, four);
    if (pixel_step == lanes) return dense_four::store(to, four);
    strided_four{pixel_step}.store(to, four);
  }
};
