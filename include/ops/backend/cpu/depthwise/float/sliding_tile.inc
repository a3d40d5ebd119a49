// The depthwise register tile: a line of outputs along one image axis. A few taps along that axis
// stay in registers, and each input vector is loaded once for all the outputs that it reaches. The
// window's other axis is a loop over "lines", which costs little time and saves most of the code of
// unrolling both.

// The tile's axis, without dilation: output t reads inputs `origin + t * stride + tap`.
struct track {
  index_t outputs;
  index_t inputs;  // Those outside [0, inputs) are padding.
  index_t origin;
  index_t stride;
  index_t taps;
  index_t in_step;  // In bytes.
  index_t out_step;
  index_t tap_step;  // In the weights, as is the next.
  index_t line_weights;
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

inline std::uint32_t bits_of(interval chosen) {
  return static_cast<std::uint32_t>((std::uint64_t{1} << chosen.last) -
                                    (std::uint64_t{1} << chosen.first));
}

// Adds a line's input i to every output that it reaches. Odd taps go to `others`, which may be the
// same sums.
template <class Products, int Stride, class Vector, int Tile, int Taps>
[[gnu::always_inline]] inline void add_to_outputs(Vector (&sums)[Tile], Vector (&others)[Tile],
                                                  int i, Vector input, const Vector (&taps)[Taps]) {
#pragma GCC unroll 8
  for (int k = Taps - 1; k >= 0; --k) {
    if (k <= i && (i - k) % Stride == 0 && (i - k) / Stride < Tile) {
      Vector& sum = (k % 2 == 0 ? sums : others)[(i - k) / Stride];
      sum = Products::add(sum, input, taps[k]);
    }
  }
}

// One line of a tile. Bit i of `present` is clear if input i is padding. Skipping that needs no
// padded copy and saves its products.
struct tile_line {
  const std::byte* in;
  index_t in_step;
  const std::byte* weights;
  index_t tap_step;
  std::uint32_t present;
};

// Adds taps [First, Last) of a line. Inputs [SureFrom, SureTo) are known to be present.
template <class Products, int First, int Last, int Stride, int SureFrom, int SureTo, class Reader,
          int Tile>
[[gnu::always_inline]] inline void slide(typename Products::vector (&sums)[Tile],
                                         typename Products::vector (&others)[Tile],
                                         const Reader& reader, const tile_line& line) {
  typename Products::vector taps[Last - First];
#pragma GCC unroll 8
  for (int k = First; k < Last; ++k)
    taps[k - First] = pinned(reader.weight(line.weights + (k * line.tap_step)));
  // Opaque, or each test is hoisted out of the loop over lines, into a register of its own.
  const std::uint32_t present = opaque_here(line.present);
  constexpr bool is_dense = requires { Reader::pixel_bytes; };
  index_t step = is_dense ? line.in_step : opaque_here(line.in_step);
  const std::byte* in = line.in + (First * step);
  if (is_dense && First > 0) in = opaque_here(in);  // Else it keeps the first pass's inputs.
#pragma GCC unroll 40
  for (int i = 0; i < ((Tile - 1) * Stride) + Last - First; ++i) {
    // An address can add a step once or twice for free.
    if (!is_dense && i > 0 && i % 3 == 0) in = opaque(in + opaque(3 * line.in_step));
    const int input = First + i;
    if (!interval{SureFrom, SureTo}.contains(input) && rarely((present & (1U << input)) == 0)) {
      if (input >= SureTo || (SureFrom > 3 && (present >> input) == 0)) break;
      continue;
    }
    add_to_outputs<Products, Stride>(sums, others, i,
                                     pinned(reader.input(in, (is_dense ? i : i % 3) * step)), taps);
  }
}

template <int Taps, int Stride, int SureFrom, int SureTo, class Lanes, int Tile>
[[gnu::always_inline]] inline void slide_lines(typename Lanes::vector (&sums)[Tile],
                                               const Lanes& form, const tile_place& at,
                                               tile_line line, index_t line_weights) {
  using products = typename Lanes::products;
  // Taps that do not fit in the registers beside the sums make a second pass.
  constexpr int spare = requires { Lanes::pixel_bytes; } ? 0 : 1;
  constexpr int first_pass =
      Tile + Taps + Lanes::temporaries < registers - spare || Taps <= 4 ? Taps : (Taps + 1) / 2;
  // Fewer than ten sums wait for each other's products, so a second set takes every other tap.
  constexpr bool splits =
      Tile < 10 && Taps > 1 && (2 * Tile) + Taps + Lanes::temporaries < registers - 1;
  typename Lanes::vector others[Tile]{};
  index_t position = at.position;
  for (index_t left = at.lines; left > 0; --left) {
    const auto& reader = form.reader(position);
    tile_line own = line;
    [[maybe_unused]] floats staged[2 * (((Tile - 1) * Stride) + Taps)];
    if constexpr (requires { form.stage(own, position, staged); })
      form.stage(own, position, staged);
    slide<products, 0, first_pass, Stride, SureFrom, SureTo>(sums, splits ? others : sums, reader,
                                                             own);
    if constexpr (first_pass < Taps)
      slide<products, first_pass, Taps, Stride, SureFrom, SureTo>(sums, splits ? others : sums,
                                                                  reader, own);
    pin_each(sums);
    if constexpr (splits) pin_each(others);
    line.in += form.line_step;
    line.weights += line_weights;
    position += form.line_positions;
  }
  if constexpr (splits) {
#pragma GCC unroll 16
    for (int i = 0; i < Tile; ++i) sums[i] += others[i];
  }
}

// A window of known length and stride, with at most half of it in the padding.
template <int Taps, int Stride>
struct fixed_window {
  static constexpr bool is_fixed = true;
  static constexpr bool has_wide_tile = Stride == 1;  // Else the loads set the pace.

  template <class Lanes, int Tile>
  [[gnu::always_inline]] static void add(typename Lanes::vector (&sums)[Tile], const Lanes& form,
                                         const track& along, interval outputs,
                                         const tile_place& at) {
    constexpr int inputs = ((Tile - 1) * Stride) + Taps;
    const index_t first = along.origin + (outputs.first * Stride);
    const interval present{greater(-first, 0), lesser(along.inputs - first, inputs)};
    slide_lines<Taps, Stride, Taps / 2, inputs - (Taps / 2)>(
        sums, form, at,
        {at.in + (first * along.in_step), along.in_step, at.weights, Lanes::weight_bytes,
         bits_of(present)},
        along.line_weights);
  }
};

// How much code the tile for any window is given.
struct general_form {
  std::uint8_t chunk = 0;  // The most taps at once. Without any, there is no such tile.
  std::uint8_t outputs = 0;
  bool has_clear_form = false;  // A second one, for chunks that keep clear of the padding.
  bool splits_pairs = false;    // Two taps go singly: long chunks seldom leave just two.
};

// Any window. The taps that are equal modulo the stride form a window of stride 1 over every
// stride-th input, and a long one is cut into chunks.
template <general_form Form>
struct any_window {
  static constexpr bool is_fixed = false;
  static constexpr int longest_tile = Form.outputs;

  template <int Taps = Form.chunk, class Lanes, int Tile>
  [[gnu::always_inline]] static void add_chunk(typename Lanes::vector (&sums)[Tile],
                                               const Lanes& form, const track& along, index_t taps,
                                               const tile_place& at, const tile_line& line) {
    if constexpr (Taps > 1) {
      constexpr int fewer = Form.splits_pairs && Taps == 3 ? 1 : Taps - 1;
      if (taps < Taps) return add_chunk<fewer>(sums, form, along, taps, at, line);
    }
    constexpr int usual = (Tile / 2) + Taps;
    if (Form.has_clear_form && (~line.present & ((1U << usual) - 1)) == 0) {
      slide_lines<Taps, 1, 0, usual>(sums, form, at, line, along.line_weights);
    } else {
      slide_lines<Taps, 1, Tile + Taps, Tile + Taps>(sums, form, at, line, along.line_weights);
    }
  }

  template <class Lanes, int Tile>
  [[gnu::always_inline]] static void add(typename Lanes::vector (&sums)[Tile], const Lanes& form,
                                         const track& along, interval outputs,
                                         const tile_place& at) {
    const index_t stride = along.stride;
    for (index_t phase = 0; phase < lesser(stride, along.taps); ++phase) {
      index_t left = stride == 1 ? along.taps : divide_up(along.taps - phase, stride);
      for (index_t tap = phase, taps = 0; left > 0; tap += taps * stride, left -= taps) {
        taps = left <= Form.chunk ? left : lesser((left + 1) / 2, Form.chunk);
        if (Form.splits_pairs && taps == 2) taps = 1;
        const index_t first = along.origin + (outputs.first * stride) + tap;
        const index_t count = outputs.size() + taps - 1;
        const interval present = stride == 1 ? steps_inside(first, 1, count, along.inputs)
                                             : steps_inside(first, stride, count, along.inputs);
        if (present.size() == 0) continue;
        add_chunk(sums, form, along, taps, at,
                  {at.in + (first * along.in_step), stride * along.in_step,
                   at.weights + (tap * along.tap_step), stride * along.tap_step, bits_of(present)});
      }
    }
  }
};
