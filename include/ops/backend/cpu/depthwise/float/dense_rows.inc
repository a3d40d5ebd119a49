// The sliding tile on rows of blocks without gaps, for 16 registers. Such tiles are short, so every
// instruction beside the products counts: here each input's address is a constant offset, and
// nothing but the edges is worked out between two tiles.

// A row as tiles of two lengths, the longer first. The last overlaps its neighbour.
struct row_tiling {
  index_t long_length;
  index_t long_tiles;
  index_t short_length;
  index_t short_tiles;

  static constexpr std::uint8_t every_length = 0xFF;

  // At a stride the loads set the pace, and more sums gain nothing.
  static constexpr int longest(index_t stride) {
    return stride == 1 ? longest_dense_tile : wide_tile;
  }

  constexpr row_tiling(index_t outputs, index_t most) {
    const index_t tiles = divide_up(outputs, outputs < most ? wide_tile : most);
    const bool needs_longest = outputs > tiles * wide_tile;
    long_length = needs_longest ? most : wide_tile;
    short_length = needs_longest ? wide_tile : narrow_tile;
    const index_t missing = greater(outputs - (tiles * short_length), 0);
    long_tiles = divide_up(missing, long_length - short_length);
    short_tiles = tiles - long_tiles;
  }

  // Bit i stands for tiles of `narrow_tile + i` outputs.
  [[nodiscard]] constexpr std::uint8_t lengths() const {
    return static_cast<std::uint8_t>(((long_tiles > 0 ? 1 : 0) << (long_length - narrow_tile)) |
                                     ((short_tiles > 0 ? 1 : 0) << (short_length - narrow_tile)));
  }
};

// Covers some `outputs` of each row.
template <int Taps, int Stride, int Tile, class Lanes>
[[gnu::noinline]] void sum_dense_rows(const plane_set& planes, const Lanes& given,
                                      const track& along, interval outputs) {
  constexpr int inputs = ((Tile - 1) * Stride) + Taps;
  constexpr index_t pixel = Lanes::pixel_bytes;
  const Lanes form = given;
  const index_t last_tile = along.outputs - Tile;
  tile_place plane = planes.first_plane();
  for (index_t p = planes.count; p > 0; --p, planes.next_plane(Lanes::block_vectors, plane)) {
    for (index_t y = 0; y < planes.down.outputs; ++y) {
      tile_place row = plane;
      form.enter_row(planes, y, row);
      for (index_t next = outputs.first; next < outputs.last; next += Tile) {
        const index_t x = lesser(next, last_tile);
        const index_t first = along.origin + (x * Stride);
        const std::uint32_t present =
            bits_of({greater(-first, 0), lesser(along.inputs - first, inputs)});
#pragma GCC unroll 1
        for (index_t v = 0; v < Lanes::block_vectors; ++v) {
          floats sums[Tile];
          const floats start = Lanes::weight(row.start + (v * lanes));
#pragma GCC unroll 16
          for (floats& sum : sums) sum = start;
          slide_lines<Taps, Stride, Taps / 2, inputs - (Taps / 2)>(
              sums, form, row,
              {row.in + (first * pixel) + (v * vector_bytes), pixel,
               row.weights + (v * planes.weights_step), Lanes::weight_bytes, present},
              along.line_weights);
          (*opaque_here(&planes.bounds))(sums);  // Else the bounds take two registers throughout.
          std::byte* const out = row.out + (x * pixel) + (v * vector_bytes);
#pragma GCC unroll 16
          for (int i = 0; i < Tile; ++i) form.write(out + (i * pixel), sums[i]);
        }
      }
    }
  }
}

template <int Taps, int Stride, std::uint8_t Lengths, class Lanes>
inline void sweep_dense_rows(const plane_set& planes, const Lanes& form, const track& along) {
  constexpr int most = row_tiling::longest(Stride);
  const row_tiling row(along.outputs, most);
  const index_t middle = row.long_tiles * row.long_length;
  const auto cover = [&]<int Tile>(std::integral_constant<int, Tile> /*length*/) {
    const interval outputs = row.long_length == Tile    ? interval{0, middle}
                             : row.short_length == Tile ? interval{middle, along.outputs}
                                                        : interval{};
    if (outputs.first >= outputs.last) return;
    if constexpr (((Lengths >> (Tile - narrow_tile)) & 1) != 0) {
      sum_dense_rows<Taps, Stride, Tile>(planes, form, along, outputs);
    } else {
      left_schedule();
    }
  };
  if constexpr (most > wide_tile) cover(std::integral_constant<int, most>{});
  cover(std::integral_constant<int, wide_tile>{});
  cover(std::integral_constant<int, narrow_tile>{});
}
