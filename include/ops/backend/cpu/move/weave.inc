// Transposing between planes, where the pixels of one channel or block are adjacent, and packed
// pixels, where the channels are. It moves units of 1, 2, 4 or 8 bytes and knows no dtype.

enum class toward : std::uint8_t { planes, pixels };

struct weaving {
  strided planar;  // From plane to plane.
  strided packed;  // From pixel to pixel.
  index_t planes;
  index_t width;  // Units in a packed pixel. Those past `planes` may be read, and are filled.
  index_t pixels;
  std::uint8_t fill = 0;
};

// `Count` planes by one vector of pixels. A dense tile's pixels are exactly `Count` units long;
// any other tile takes one piece out of each pixel.
template <int Unit, int Count, bool Dense, class Vector>
struct weave_tile {
  static constexpr int planes = Count;
  static constexpr int pixels = sizeof(Vector) / Unit;
  static constexpr int per_piece = piece_bytes / Unit;
  static constexpr bool is_piece = sizeof(Vector) == piece_bytes;
  // Then exchanging pieces between the vectors beats moving each piece on its own.
  static constexpr bool moves_whole = Dense && !is_piece && Count % pieces == 0;

  [[gnu::always_inline]] static void exchange_pieces(words (&v)[Count], int first) {
    words group[pieces];
#pragma GCC unroll 4
    for (int i = 0; i < pieces; ++i) group[i] = v[first + i];
    transpose<4>(group);
#pragma GCC unroll 4
    for (int i = 0; i < pieces; ++i) v[first + i] = group[i];
  }
  // Where vector i lies in memory once its pieces are exchanged.
  static constexpr index_t whole_offset(int i) {
    return index_t{piece_bytes} * ((i % pieces * Count) + (i / pieces * pieces));
  }

  [[gnu::always_inline]] static void load_packed(Vector (&v)[Count], strided from) {
    const index_t next = Dense ? piece_bytes : from.step;
    const index_t apart = Dense ? Count * piece_bytes : per_piece * from.step;
#pragma GCC unroll 16
    for (int i = 0; i < Count; ++i) {
      if constexpr (moves_whole) {
        v[i] = load_as<Vector>(from.data + whole_offset(i));
        if (i % pieces == pieces - 1) exchange_pieces(v, i + 1 - pieces);
        continue;
      } else if constexpr (is_piece) {
        v[i] = load_as<Vector>(from.data);
      } else {
        v[i] = load_pieces(from.data, apart);
      }
      from.data = Dense ? from.data + next : opaque(from.data + next);
    }
  }

  [[gnu::always_inline]] static void store_packed(Vector (&v)[Count], strided to) {
    const index_t next = Dense ? piece_bytes : to.step;
    const index_t apart = Dense ? Count * piece_bytes : per_piece * to.step;
#pragma GCC unroll 16
    for (int i = 0; i < Count; ++i) {
      if constexpr (moves_whole) {
        if (i % pieces == 0) exchange_pieces(v, i);
        store_whole(to.data + whole_offset(i), v[i]);
        continue;
      } else if constexpr (is_piece) {
        store_whole(to.data, v[i]);
      } else {
        store_pieces(to.data, apart, v[i]);
      }
      to.data = Dense ? to.data + next : opaque(to.data + next);
    }
  }

  // Only the first `present` planes exist.
  template <toward Goal>
  [[gnu::always_inline]] static void move(strided planar, strided packed, index_t present,
                                          Vector fill) {
    Vector v[Count];
    if constexpr (Goal == toward::pixels) {
#pragma GCC unroll 16
      for (int i = 0; i < Count; ++i, planar.data = opaque(planar.data + planar.step)) {
        v[i] = i < present ? load_as<Vector>(planar.data) : fill;
      }
      pack_planes<Unit>(v);
      store_packed(v, packed);
    } else {
      load_packed(v, packed);
      unpack_planes<Unit>(v);
#pragma GCC unroll 16
      for (int i = 0; i < Count; ++i, planar.data = opaque(planar.data + planar.step)) {
        if (i < present) store_whole(planar.data, v[i]);
      }
    }
  }
};

// Covers the area with tiles, the last in each direction overlapping its neighbour.
template <int Unit, toward Goal, class Tile, class Vector>
[[gnu::noinline]] void weave_tiles(const weaving& area) {
  const auto [planar, packed, planes, width, pixels, fill_byte] = area;
  const Vector fill = Vector{} + (fill_byte * 0x01010101U);
  const index_t needed = Goal == toward::pixels ? width : planes;
  // A stretch of pixels stays in the first cache until every plane has had its part of it.
  const index_t stretch =
      needed <= Tile::planes ? pixels : greater(4 * cache_line / Unit, 4096 / width / Unit) & -Tile::pixels;
  for (index_t start = 0; start < pixels; start += stretch) {
    const index_t end = lesser(start + stretch, pixels);
    for (index_t next = 0; next < needed; next += Tile::planes) {
      const index_t plane = lesser(next, width - Tile::planes);
      std::byte* const first_plane = planar.data + (plane * planar.step);
      for (index_t pixel = start; pixel < end; pixel += Tile::pixels) {
        const index_t x = lesser(pixel, pixels - Tile::pixels);
        Tile::template move<Goal>({first_plane + (x * Unit), planar.step},
                                  {packed.data + (x * packed.step) + (plane * Unit), packed.step},
                                  planes - plane, fill);
      }
    }
  }
}

template <int Unit, toward Goal, int Count, bool Dense>
inline bool weave_if_suited(const weaving& area) {
  if constexpr (Count < 2 || (Count != 3 && Count * Unit > piece_bytes)) {
    return false;
  } else {
    if (Dense ? area.width != Count || area.packed.step != Count * Unit : area.width < Count) {
      return false;
    }
    if (area.pixels * Unit >= vector_bytes) {
      weave_tiles<Unit, Goal, weave_tile<Unit, Count, Dense, words>, words>(area);
    } else {
      weave_tiles<Unit, Goal, weave_tile<Unit, Count, Dense, piece>, piece>(area);
    }
    return true;
  }
}

// For any unit, and planes whose pixels lie `pixel_step` bytes apart.
template <toward Goal>
[[gnu::noinline]] void weave_by_copying(const weaving& area, index_t unit, index_t pixel_step) {
  const auto [planar, packed, planes, width, pixels, fill] = area;
  constexpr index_t stretch = 64;
  for (index_t x = 0; x < pixels; x += stretch) {
    const index_t count = lesser(stretch, pixels - x);
    for (index_t i = 0; i < planes; ++i) {
      const strided plane{planar.data + (i * planar.step) + (x * pixel_step), pixel_step};
      const strided slot{packed.data + (x * packed.step) + (i * unit), packed.step};
      copy_runs(Goal == toward::pixels ? plane : slot, Goal == toward::pixels ? slot : plane, unit,
                count);
    }
  }
  if (Goal == toward::pixels && width > planes) {
    fill_runs({packed.data + (planes * unit), packed.step}, fill, (width - planes) * unit, pixels);
  }
}

// `DenseWidths` are the widths of gapless pixels that are worth tiles of their own.
template <int Unit, toward Goal, int... DenseWidths>
inline void weave(const weaving& area, index_t pixel_step = Unit) {
  if constexpr (Unit < piece_bytes) {
    if (pixel_step == Unit && area.pixels * Unit >= piece_bytes &&
        ((weave_if_suited<Unit, Goal, DenseWidths, true>(area) || ...) ||
         weave_if_suited<Unit, Goal, piece_bytes / Unit, false>(area))) {
      return;
    }
  }
  weave_by_copying<Goal>(area, Unit, pixel_step);
}
