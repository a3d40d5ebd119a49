// A quarter turn is a transpose with the rows of one side in reverse order.

// Column x of the source becomes row x of the destination. Steps are in bytes, and may be negative.
struct transposition {
  strided src;  // From row to row.
  strided dst;
  index_t rows;  // Of the source.
  index_t columns;
  index_t src_pixel;
  index_t dst_pixel;
  index_t pixel_bytes;
};

// A tile takes one piece from each of `rows` rows, and writes `columns` whole vectors.
template <int Bytes>
struct turning_tile {
  static constexpr int pixel_bytes = Bytes;
  static constexpr int rows = vector_bytes / Bytes;
  static constexpr int columns = piece_bytes / Bytes;
  static constexpr int columns_read = columns;
  static constexpr bool may_spill = false;

  template <bool Spills>
  [[gnu::always_inline]] static void move(strided src, strided dst) {
    weave_tile<Bytes, columns, false, words>::template move<toward::planes>(dst, src, columns,
                                                                            words{});
  }
};

// Pixels of three bytes or three pairs get a fourth for the transpose, and lose it afterwards.
template <int Bytes>
  requires(Bytes == 3 || Bytes == 6)
struct turning_tile<Bytes> {
  static constexpr int pixel_bytes = Bytes;
  static constexpr int widened = Bytes / 3 * 4;
  static constexpr int rows = vector_bytes / widened;
  static constexpr int columns = piece_bytes / widened;
  static constexpr int columns_read = (piece_bytes + Bytes - 1) / Bytes;
  // Without masks it is faster to write four bytes too many, where the next tile will overwrite
  // them.
  static constexpr bool may_spill = !has_free_masks;

  struct widening {
    static constexpr int source(int i, int /*count*/) {
      const int within = i % piece_bytes;
      return i - within + (within / widened * Bytes) + (within % widened);
    }
  };
  struct narrowing {
    static constexpr int source(int i, int /*count*/) {
      const int within = i % piece_bytes % 12;
      return (i / piece_bytes * piece_bytes) + (within / Bytes * widened) + (within % Bytes);
    }
  };
  struct closing_gaps {
    static constexpr int source(int i, int count) { return (i + (i / 3)) % count; }
  };

  template <bool Spills>
  [[gnu::always_inline]] static void move(strided src, strided dst) {
    words v[columns];
#pragma GCC unroll 4
    for (int i = 0; i < columns; ++i, src.data = opaque(src.data + src.step)) {
      const words read = load_pieces(src.data, columns * src.step);
      v[i] = pinned(shuffle<1, widening>(read, read));
    }
    unpack_planes<widened>(v);
#pragma GCC unroll 4
    for (int i = 0; i < columns; ++i, dst.data = opaque(dst.data + dst.step)) {
      const words narrow = pinned(shuffle<1, narrowing>(v[i], v[i]));
      if constexpr (Spills) {
        store_pieces(dst.data, 12, narrow);
      } else {
        store_bytes(dst.data, shuffle<4, closing_gaps>(narrow, narrow), rows * Bytes);
      }
    }
  }
};

// For any pixel and any gaps: a band of rows at a time, so that its cache lines serve many columns.
[[gnu::noinline]] inline void transpose_by_copying(const transposition& area, interval columns) {
  for (index_t left = columns.first; left < columns.last; left += copied_columns) {
    for (index_t y = 0; y < area.rows; y += copied_rows) {
      const index_t count = lesser(copied_rows, area.rows - y);
      for (index_t x = left; x < lesser(left + copied_columns, columns.last); ++x) {
        const strided to{area.dst.data + (x * area.dst.step) + (y * area.dst_pixel),
                         area.dst_pixel};
        const strided from{area.src.data + (y * area.src.step) + (x * area.src_pixel),
                           area.src.step};
        for (index_t i = 0; i < count * area.pixel_bytes; i += cache_line) {
          __builtin_prefetch(to.data + (4 * area.dst.step) + i);
        }
        prefetch_rows<8>(from.data + (x % 4 * 8 * from.step) + (3 * cache_line), from.step);
        copy_runs(from, to, area.pixel_bytes, count);
      }
    }
  }
}

// Tiles side by side, the last of which starts at column `last`.
template <class Tile, bool Spills>
[[gnu::always_inline]] inline void turn_strip(strided src, strided dst, index_t last) {
  for (index_t next = 0; next < last + Tile::columns; next += Tile::columns) {
    const index_t x = lesser(next, last);
    Tile::template move<Spills>({src.data + (x * Tile::pixel_bytes), src.step},
                                {dst.data + (x * dst.step), dst.step});
  }
}

// Strips one cache line wide, a block of rows at a time. Hardware foresees neither side's accesses,
// so both are fetched early, unless the image is so small that this costs more than it saves.
template <class Tile>
[[gnu::noinline]] void transpose_tiles(const transposition& given, interval columns) {
  const transposition area = given;
  constexpr index_t bytes = Tile::pixel_bytes;
  constexpr index_t width = cache_line / bytes / Tile::columns * Tile::columns;
  constexpr index_t rows_ahead = turned_rows_ahead + (Tile::rows / 2);
  const bool fetches = area.rows * area.columns * bytes > unfetched_image_bytes();
  const index_t height =
      round_up(even_share(area.rows, fetches ? turned_rows : turned_rows / 2), Tile::rows);
  for (index_t top = 0; top < area.rows; top += height) {
    const index_t bottom = lesser(top + height, area.rows);
    for (index_t next_left = columns.first; next_left < columns.last; next_left += width) {
      const index_t left = bounded(columns.last - width, columns.first, next_left);
      const index_t last = lesser(width, columns.last - left) - Tile::columns;
      index_t fetched = top * bytes;
      for (index_t next_y = top; next_y < bottom; next_y += Tile::rows) {
        const index_t y = lesser(next_y, area.rows - Tile::rows);
        const strided src{area.src.data + (y * area.src.step) + (left * bytes), area.src.step};
        const strided dst{area.dst.data + (left * area.dst.step) + (y * bytes), area.dst.step};
        if (fetches)
          prefetch_rows<Tile::rows>(src.data + (rows_ahead * src.step) + cache_line - 1, src.step);
        if (fetches && y * bytes >= fetched) {
          prefetch_rows<width>(dst.data + (width * dst.step), dst.step);
          fetched += cache_line;
        }
        if (Tile::may_spill && y + Tile::rows + 2 <= area.rows) {
          turn_strip<Tile, Tile::may_spill>(src, dst, last);
        } else {
          turn_strip<Tile, false>(src, dst, last);
        }
      }
    }
  }
}

template <int Bytes>
inline bool transpose_if_suited(const transposition& area, interval columns) {
  using tile = turning_tile<Bytes>;
  // A tile may read a little past its columns, and so cannot take the last of the image.
  const index_t last = lesser(columns.last, area.columns - tile::columns_read + tile::columns);
  if (area.pixel_bytes != Bytes || area.src_pixel != Bytes || area.dst_pixel != Bytes ||
      area.rows < tile::rows || last - columns.first < tile::columns) {
    return false;
  }
  transpose_tiles<tile>(area, {columns.first, last});
  if (last < columns.last) transpose_by_copying(area, {last, columns.last});
  return true;
}
