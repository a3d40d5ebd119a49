// Depthwise tiles whose lanes are channels of one pixel. They lie along rows.

// A vector's channels are adjacent. Halves are converted on their way in and out.
template <class Element>
struct adjacent_channels {
  static constexpr index_t element_bytes = sizeof(Element);
  static constexpr int temporaries = std::is_same_v<Element, bfloat16> ? 1 : 0;

  static auto read(const std::byte* from, index_t offset) {
    return load(reinterpret_cast<const Element*>(from + offset));
  }
  template <class Vector>
  static void write(std::byte* to, Vector sum) {
    store_computed(reinterpret_cast<Element*>(to), as<vector_of<Element>>(sum));
  }
};

// A block of f32 is a half or a quarter of a vector, so `Count` planes fill one. Where fewer are
// left, the last stands in for the others.
template <int Count>
struct grouped_planes {
  static constexpr index_t element_bytes = 4;
  static constexpr int temporaries = 0;

  index_t src_apart[Count - 1];  // From the first plane to each other.
  index_t dst_apart[Count - 1];

  grouped_planes(index_t src_step, index_t dst_step, index_t present = Count) {
    for (int i = 1; i < Count; ++i) {
      src_apart[i - 1] = lesser(i, present - 1) * src_step;
      dst_apart[i - 1] = lesser(i, present - 1) * dst_step;
    }
  }

  [[nodiscard, gnu::always_inline]] words read(const std::byte* from, index_t offset) const {
    if constexpr (Count == 2) {
      return load_sides(from + offset, opaque(from + src_apart[0]) + offset);
    } else {
      from = opaque(from + offset);
      return load_pieces(from, src_apart);
    }
  }
  [[gnu::always_inline]] void write(std::byte* to, floats sum) const {
    if constexpr (Count == 2) {
      store_sides(to, to + dst_apart[0], as<words>(sum));
    } else {
      store_pieces(to, dst_apart, as<words>(sum));
    }
  }
};

// With more channels than lanes, the vectors of a pixel go in turn, and the last one overlaps its
// neighbour.
template <class Products,
          class Access =
              adjacent_channels<std::conditional_t<Products::depth == 1, float, std::uint32_t>>>
struct channel_lanes : Access {
  using products = Products;
  using vector = typename Products::vector;
  static constexpr bool tiles_go_down = false;
  static constexpr int temporaries = Products::temporaries + Access::temporaries;
  static constexpr index_t weight_bytes = vector_bytes;
  static constexpr index_t line_positions = 0;
  static constexpr int depth = Products::depth;

  index_t line_step;

  // With integers, a line is a row of words, each from `depth` image rows. One starts at every
  // second image row, and the weights come in two forms: for windows that start on it, and below.
  explicit channel_lanes(const plane_set& planes, const Access& access = {})
      : Access(access),
        line_step(planes.src_step.row * (depth == 1 ? planes.down.dilation : depth / 2)) {}

  static index_t rows(const plane_set& planes) { return planes.down.outputs; }
  static index_t vectors(const plane_set& planes) { return divide_up(planes.channels, lanes); }
  static index_t groups(const plane_set& planes) { return vectors(planes); }

  [[gnu::always_inline]] void enter_row(const plane_set& planes, index_t y, tile_place& at) const {
    const window_axis& down = planes.down;
    const index_t top = down.origin + (y * down.stride);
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
    at.weights += lines.first * planes.tap_step.h;
    at.lines = lines.size();
    at.out += y * planes.dst_step.row;
  }

  [[gnu::always_inline]] static void enter_vector(const plane_set& planes, index_t v,
                                                  tile_place& at) {
    const index_t c = lesser(v * lanes, planes.channels - lanes);
    at.in += Access::element_bytes * c;
    at.out += Access::element_bytes * c;
    at.start += c;
    // The weights of an overlapping vector follow those of the last, short group.
    at.weights += (c == v * lanes ? v : v + 1) * planes.weights_step;
  }

  [[nodiscard]] const channel_lanes& reader(index_t /*position*/) const { return *this; }
  [[nodiscard]] vector input(const std::byte* from, index_t offset) const {
    return as<vector>(this->read(from, offset));
  }
  static vector weight(const void* from) { return load_as<vector>(from); }
};

// The same for blocks of f32 that follow each other without gaps.
template <int Block, class Lanes>
struct dense_lanes : Lanes {
  static constexpr index_t pixel_bytes = 4 * index_t{Block};
  static constexpr index_t block_vectors = greater(Block / lanes, 1);

  [[nodiscard]] const dense_lanes& reader(index_t /*position*/) const { return *this; }
};
