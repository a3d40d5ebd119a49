// What the lanes of a depthwise tile's vectors are. Each form says which vectors lie side by side
// across the tile's axis, and how to read one.

// Some planes of one image, with steps in bytes.
struct plane_set {
  const std::byte* src;  // Input (0, 0) of the first plane.
  std::byte* dst;        // The first output to compute.
  const std::byte* weights;
  const std::uint32_t* starts;
  index_t count;
  index_t channels;  // In each plane.
  strides src_step;
  strides dst_step;
  index_t weights_step;  // From one vector's or block's channels to the next.
  window_axis down;
  window_axis across;
  tile_clamp bounds;
  index_t src_ahead = 0;  // Where tiles that go down find what is worth fetching early.
};

inline tile_place first_plane(const plane_set& planes) {
  return {planes.src, planes.weights, planes.starts, planes.dst, 0, 0};
}
template <class Lanes>
[[gnu::always_inline]] inline void next_plane(const plane_set& planes, const Lanes& form,
                                              tile_place& at) {
  at.in += planes.src_step.plane;
  at.out += planes.dst_step.plane;
  at.weights += (Lanes::tiles_go_down ? 1 : form.vectors(planes)) * planes.weights_step;
  at.start += planes.channels;
}

// Lanes are channels of one pixel, and tiles lie along rows. With more channels than lanes, the
// vectors of a pixel go in turn, and the last one overlaps its neighbour.
template <class Products>
struct channel_lanes {
  using products = Products;
  using vector = typename Products::vector;
  static constexpr bool tiles_go_down = false;
  static constexpr index_t weight_bytes = vector_bytes;
  static constexpr index_t line_positions = 0;
  static constexpr int depth = Products::depth;

  index_t line_step;

  // With integers, a line is a row of words, each from `depth` image rows. One starts at every
  // second image row, and the weights come in two forms: for windows that start on it, and below.
  explicit channel_lanes(const plane_set& planes)
      : line_step(planes.src_step.row * (depth == 1 ? planes.down.dilation : depth / 2)) {}

  static index_t rows(const plane_set& planes) { return planes.down.outputs; }
  static index_t vectors(const plane_set& planes) { return divide_up(planes.channels, lanes); }
  static index_t lanes_stored() { return lanes; }

  [[gnu::always_inline]] void enter_row(const plane_set& planes, index_t y, tile_place& at) const {
    const window_axis& down = planes.down;
    const index_t top = down.origin + (y * down.stride);
    const index_t line_weights = planes.across.taps * weight_bytes;
    interval lines;
    if constexpr (depth == 1) {
      lines = down.dilation == 1 ? steps_inside(top, 1, down.taps, down.inputs)
                                 : steps_inside(top, down.dilation, down.taps, down.inputs);
      at.in += top * planes.src_step.row;
    } else {
      lines = steps_inside(top >> 1, depth / 2, (down.taps + (top & 1) + depth - 1) / depth,
                           down.inputs);
      at.in += (top >> 1) * planes.src_step.row;
      at.weights += (top & 1) * (planes.weights_step / 2);
    }
    at.in += lines.first * line_step;
    at.weights += lines.first * line_weights;
    at.lines = lines.size();
    at.out += y * planes.dst_step.row;
  }

  [[gnu::always_inline]] static void enter_vector(const plane_set& planes, index_t v,
                                                  tile_place& at) {
    const index_t c = lesser(v * lanes, planes.channels - lanes);
    at.in += 4 * c;
    at.out += 4 * c;
    at.start += c;
    at.weights += v * planes.weights_step;
  }

  [[nodiscard]] const channel_lanes& reader(index_t /*position*/) const { return *this; }
  static vector input(const std::byte* from) { return load_as<vector>(from); }
  static vector weight(const void* from) { return load_as<vector>(from); }
};

// Lanes are `Group` channels of each of several pixels in a row, and tiles lie along columns. Masks
// stand in for the padding at either end of a row.
template <int Group>
struct pixel_lanes {
  using products = float_products;
  using vector = floats;
  static constexpr bool tiles_go_down = true;
  static constexpr index_t weight_bytes = Group * 4;

  index_t line_step;
  index_t line_positions;  // A position counts floats from the start of an input row.
  index_t row_positions;
  index_t pixels;  // In a vector.
  index_t stored;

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
  [[nodiscard]] index_t lanes_stored() const { return stored; }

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
    } else {
      return load_repeated<Group>(static_cast<const float*>(from));
    }
  }
};

// Rows without gaps, and a stride of 1 or 2 along them.
template <int Group, int Stride>
struct adjacent_pixels : pixel_lanes<Group> {
  explicit adjacent_pixels(const plane_set& planes)
      : pixel_lanes<Group>(planes, lanes / Group, Group) {}

  struct masked_reader {
    mask low;
    mask high;

    static floats weight(const void* from) { return pixel_lanes<Group>::weight(from); }
    [[nodiscard]] floats input(const std::byte* from) const {
      const auto* const first = reinterpret_cast<const float*>(from);
      if constexpr (Stride == 1) {
        return load_masked(first, low);
      } else {
        return even_blocks<Group>(load_masked(first, low), load_masked(first + lanes, high));
      }
    }
  };
  [[nodiscard, gnu::always_inline]] masked_reader reader(index_t position) const {
    return {mask_of(this->inside_row(position)), mask_of(this->inside_row(position + lanes))};
  }

  // Where masks cost time, vectors that no end of the row comes near go without them.
  struct unmasked : pixel_lanes<Group> {
    [[nodiscard]] const unmasked& reader(index_t /*position*/) const { return *this; }
    static floats input(const std::byte* from) {
      const auto low = load_as<floats>(from);
      if constexpr (Stride == 1) {
        return low;
      } else {
        return even_blocks<Group>(low, load_as<floats>(from + vector_bytes));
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
  ints sources{};
  std::uint32_t needed = 0;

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
    [[nodiscard]] floats input(const std::byte* from) const {
      return permute(load_masked(reinterpret_cast<const float*>(from), chosen), sources);
    }
  };
  [[nodiscard, gnu::always_inline]] picking_reader reader(index_t position) const {
    return {mask_of(needed & this->inside_row(position)), sources};
  }
};
