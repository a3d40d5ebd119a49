// Depthwise tiles whose lanes span pixels, for blocks that are much narrower than a vector.

// Lanes are `Group` channels of each of several pixels in a row, and tiles lie along columns. Masks
// stand in for the padding at either end of a row.
template <int Group>
struct pixel_lanes {
  using products = float_products;
  using vector = floats;
  static constexpr bool tiles_go_down = true;
  static constexpr index_t element_bytes = 4;
  static constexpr index_t weight_bytes = Group * 4;

  index_t line_step;
  index_t line_positions;  // A position counts floats from the start of an input row.
  index_t row_positions;
  index_t pixels;  // In a vector.
  index_t stored;  // Lanes of a result.

  pixel_lanes(const plane_set& planes, index_t most_pixels, index_t pixel_lanes_stored)
      : line_step(planes.across.dilation * planes.src_step.pixel),
        line_positions(line_step / 4),
        row_positions(planes.across.inputs * planes.src_step.pixel / 4),
        pixels(lesser(most_pixels, planes.across.outputs)),
        stored(((pixels - 1) * Group) + pixel_lanes_stored) {}

  static index_t rows(const plane_set& /*planes*/) { return 1; }
  [[nodiscard]] index_t vectors(const plane_set& planes) const {
    return divide_up(planes.across.outputs, pixels);
  }
  static index_t groups(const plane_set& /*planes*/) { return 1; }

  static void enter_row(const plane_set& /*planes*/, index_t /*y*/, tile_place& /*at*/) {}

  [[gnu::always_inline]] void enter_vector(const plane_set& planes, index_t v,
                                           tile_place& at) const {
    const index_t x = lesser(v * pixels, planes.across.outputs - pixels);
    const index_t offset =
        (planes.across.origin + (x * planes.across.stride)) * planes.src_step.pixel;
    at.in += offset;
    at.position = offset >> 2;
    at.out += x * planes.dst_step.pixel;
    at.lines = planes.across.taps;
  }

  [[nodiscard]] std::uint32_t inside_row(index_t position) const {
    if (position >= 0 && position + lanes <= row_positions) return (1U << lanes) - 1;
    return lane_bits(-position, row_positions - position);
  }

  static floats weight(const void* from) {
    if constexpr (Group == lanes) {
      return load_as<floats>(from);
    } else if constexpr (2 * Group == lanes) {
      const auto* const side = static_cast<const std::byte*>(from);
      return as<floats>(load_sides(side, side));
    } else {
      return load_repeated<Group>(static_cast<const float*>(from));
    }
  }
};

// Every second pixel out of two vectors. Single floats stay within their pieces, which is faster:
// they are in order again after `in_pixel_order`.
template <int Group>
struct even_pixels {
  static constexpr int source(int i, int count) {
    if (Group == 1) return (i / 4 * 4) + (i % 2 * 2) + (i % 4 / 2 * count);
    return (i / Group * 2 * Group) + (i % Group);
  }
};

// Rows without gaps, and a stride of 1 or 2 along them.
template <int Group, int Stride>
struct adjacent_pixels : pixel_lanes<Group> {
  static constexpr int temporaries = (2 * Stride) - 1;

  explicit adjacent_pixels(const plane_set& planes)
      : pixel_lanes<Group>(planes, lanes / Group, Group) {}

  static floats in_pixel_order(floats sum) {
    if constexpr (Stride == 2 && Group == 1) return shuffle<8, transposed_lanes<pieces>>(sum, sum);
    return sum;
  }

  struct masked_reader {
    mask low;
    mask high;

    static floats weight(const void* from) { return pixel_lanes<Group>::weight(from); }
    [[nodiscard]] floats input(const std::byte* from, index_t offset) const {
      const auto* const first = reinterpret_cast<const float*>(from + offset);
      if constexpr (Stride == 1) {
        return load_masked(first, low);
      } else {
        return shuffle<4, even_pixels<Group>>(load_masked(first, low),
                                              load_masked(first + lanes, high));
      }
    }
  };
  [[nodiscard, gnu::always_inline]] masked_reader reader(index_t position) const {
    return {mask_of(this->inside_row(position)), mask_of(this->inside_row(position + lanes))};
  }

  // Where masks cost time, vectors that no end of the row comes near go without them.
  struct unmasked : pixel_lanes<Group> {
    static constexpr int temporaries = Stride - 1;

    static floats in_pixel_order(floats sum) { return adjacent_pixels::in_pixel_order(sum); }
    [[nodiscard]] const unmasked& reader(index_t /*position*/) const { return *this; }
    static floats input(const std::byte* from, index_t offset) {
      const auto low = load_as<floats>(from + offset);
      if constexpr (Stride == 1) {
        return low;
      } else {
        return shuffle<4, even_pixels<Group>>(low, load_as<floats>(from + offset + vector_bytes));
      }
    }
  };
  [[nodiscard]] bool can_go_unmasked(const tile_place& at) const {
    return at.position >= 0 &&
           at.position + ((at.lines - 1) * this->line_positions) + (Stride * lanes) <=
               this->row_positions;
  }
};

// Any stride, gaps and multiplier: a permute picks each lane's input out of one masked load.
template <int Group>
struct picked_pixels : pixel_lanes<Group> {
  static constexpr int temporaries = 2;

  ints sources{};
  std::uint32_t needed = 0;

  static floats in_pixel_order(floats sum) { return sum; }

  // Lane l of a pixel's first `channels` reads input channel `(skipped + l) / multiplier`.
  picked_pixels(const plane_set& planes, index_t channels, index_t skipped, index_t multiplier)
      : pixel_lanes<Group>(planes, 1, channels) {
    const index_t span = ((skipped + channels - 1) / multiplier) + 1;
    const index_t apart = planes.across.stride * planes.src_step.pixel / 4;
    if (planes.dst_step.pixel == Group * 4 && Group < lanes) {
      this->pixels =
          lesser(lesser(lanes / Group, ((lanes - span) / apart) + 1), planes.across.outputs);
      this->stored = this->pixels * Group;
    }
    for (index_t p = 0; p < this->pixels; ++p) {
      needed |= lane_bits(p * apart, (p * apart) + span);
      for (index_t l = 0; l < channels; ++l) {
        sources[(p * Group) + l] =
            static_cast<std::int32_t>((p * apart) + ((skipped + l) / multiplier));
      }
    }
  }

  struct picking_reader {
    mask chosen;
    ints sources;

    static floats weight(const void* from) { return pixel_lanes<Group>::weight(from); }
    [[nodiscard]] floats input(const std::byte* from, index_t offset) const {
      return permute(load_masked(reinterpret_cast<const float*>(from + offset), chosen), sources);
    }
  };
  [[nodiscard, gnu::always_inline]] picking_reader reader(index_t position) const {
    return {mask_of(needed & this->inside_row(position)), sources};
  }
};
