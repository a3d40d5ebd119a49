// The depthwise register tile: a line of outputs along one image axis. The window is unrolled along
// that axis, and each input vector is loaded once for all the outputs that it reaches. The window's
// other axis is a loop over "lines", which costs little time and most of the code of unrolling
// both.

// Outputs in a tile. Eight sums hide the latency of two multipliers; seven suit short rows.
inline constexpr int wide_tile = registers >= 32 ? 14 : 8;
inline constexpr int narrow_tile = 7;
// The most taps whose weights stay in registers together.
inline constexpr int longest_chunk = 7;

// The tile's axis, without dilation: output t reads inputs `origin + t * stride + tap`.
struct track {
  index_t outputs;
  index_t inputs;  // Those outside [0, inputs) are padding.
  index_t origin;
  index_t stride;
  index_t taps;
  index_t in_step;  // In bytes.
  index_t out_step;
};

// Where a tile lies across its axis: input 0 and output 0 of its first line.
struct tile_place {
  const std::byte* in;
  const std::byte* weights;
  const std::uint32_t* start;
  std::byte* out;
  index_t lines;
  index_t position;  // Of the first line within its row, for lanes that span pixels.
};

inline std::uint64_t bits_of(interval chosen) {
  return ((std::uint64_t{1} << chosen.last) - 1) >> chosen.first << chosen.first;
}

// Adds a line's input i to every output that it reaches.
template <class Products, int Stride, class Vector, int Tile, int Taps>
[[gnu::always_inline]] inline void add_to_outputs(Vector (&sums)[Tile], int i, Vector input,
                                                  const Vector (&taps)[Taps]) {
#pragma GCC unroll 8
  for (int k = Taps - 1; k >= 0; --k) {
    if (k <= i && (i - k) % Stride == 0 && (i - k) / Stride < Tile) {
      sums[(i - k) / Stride] = Products::add(sums[(i - k) / Stride], input, taps[k]);
    }
  }
}

// Adds one line to a tile. Bit i of `present` is clear if input i is padding, which only the first
// and last `Guarded` can be. Skipping padding needs no padded copy and saves its products.
template <class Products, int Taps, int Stride, int Guarded, class Reader, int Tile>
[[gnu::always_inline]] inline void slide(typename Products::vector (&sums)[Tile],
                                         const Reader& reader, const std::byte* in, index_t in_step,
                                         const std::byte* weights, index_t weight_step,
                                         std::uint64_t present) {
  constexpr int inputs = ((Tile - 1) * Stride) + Taps;
  typename Products::vector taps[Taps];
#pragma GCC unroll 8
  for (int k = 0; k < Taps; ++k) taps[k] = pinned(reader.weight(weights + (k * weight_step)));
#pragma GCC unroll 40
  for (int i = 0; i < inputs; ++i) {
    // An address can add a step once or twice for free.
    if (i > 0 && i % 3 == 0) in = opaque(opaque(in + in_step) + (2 * in_step));
    const bool guarded = lesser(i, inputs - 1 - i) < Guarded;
    if (guarded && rarely(((present >> i) & 1) == 0)) continue;
    add_to_outputs<Products, Stride>(sums, i, pinned(reader.input(in + (i % 3 * in_step))), taps);
  }
}

template <int Taps, int Stride, int Guarded, class Lanes, int Tile>
[[gnu::always_inline]] inline void slide_lines(typename Lanes::vector (&sums)[Tile],
                                               const Lanes& form, tile_place at, index_t in_step,
                                               index_t weight_step, index_t line_weights,
                                               std::uint64_t present) {
  for (; at.lines > 0; --at.lines) {
    slide<typename Lanes::products, Taps, Stride, Guarded>(
        sums, form.reader(at.position), at.in, in_step, at.weights, weight_step, present);
    at.in += form.line_step;
    at.weights += line_weights;
    at.position += form.line_positions;
  }
}

// A window of known length and stride, with at most half of it in the padding.
template <int Taps, int Stride>
struct fixed_window {
  static constexpr bool has_wide_tile = Stride == 1;  // Else the loads set the pace.
  static constexpr bool takes_short_tracks = false;

  static bool suits(const track& along) {
    const index_t end = along.origin + ((along.outputs - 1) * Stride) + Taps;
    return along.taps == Taps && along.stride == Stride && along.outputs >= narrow_tile &&
           along.origin >= -(Taps / 2) && end - along.inputs <= Taps / 2;
  }

  template <class Lanes, int Tile>
  [[gnu::always_inline]] static void add(typename Lanes::vector (&sums)[Tile], const Lanes& form,
                                         const track& along, index_t output, tile_place at) {
    constexpr int inputs = ((Tile - 1) * Stride) + Taps;
    const index_t first = along.origin + (output * Stride);
    at.in += first * along.in_step;
    slide_lines<Taps, Stride, Taps / 2>(
        sums, form, at, along.in_step, Lanes::weight_bytes, Taps * Lanes::weight_bytes,
        bits_of({greater(-first, 0), lesser(along.inputs - first, inputs)}));
  }
};

// Any window. The taps that are equal modulo the stride form a window of stride 1 over every
// stride-th input, and a long one is cut into chunks of at most `Longest`.
template <int Longest>
struct any_window {
  static constexpr bool has_wide_tile = Longest == longest_chunk;
  static constexpr bool takes_short_tracks = true;

  template <int Taps = Longest, class Lanes, int Tile>
  [[gnu::always_inline]] static void add_chunk(typename Lanes::vector (&sums)[Tile],
                                               const Lanes& form, const track& along, index_t taps,
                                               const tile_place& at, std::uint64_t present) {
    if (Taps == 1 || taps >= Taps) {
      slide_lines<Taps, 1, Tile + Taps>(sums, form, at, along.in_step * along.stride,
                                        along.stride * Lanes::weight_bytes,
                                        along.taps * Lanes::weight_bytes, present);
    } else if constexpr (Taps > 1) {
      add_chunk<Taps - 1>(sums, form, along, taps, at, present);
    }
  }

  template <class Lanes, int Tile>
  [[gnu::always_inline]] static void add(typename Lanes::vector (&sums)[Tile], const Lanes& form,
                                         const track& along, index_t output, const tile_place& at) {
    const index_t stride = along.stride;
    const index_t outputs = lesser(along.outputs - output, Tile);
    for (index_t phase = 0; phase < lesser(stride, along.taps); ++phase) {
      index_t left = stride == 1 ? along.taps : divide_up(along.taps - phase, stride);
      for (index_t tap = phase; left > 0; left -= Longest, tap += Longest * stride) {
        const index_t first = along.origin + (output * stride) + tap;
        const index_t count = outputs + lesser(left, Longest) - 1;
        const interval present = stride == 1 ? steps_inside(first, 1, count, along.inputs)
                                             : steps_inside(first, stride, count, along.inputs);
        if (present.size() == 0) continue;
        tile_place chunk = at;
        chunk.in += first * along.in_step;
        chunk.weights += tap * Lanes::weight_bytes;
        add_chunk(sums, form, along, left, chunk, bits_of(present));
      }
    }
  }
};
