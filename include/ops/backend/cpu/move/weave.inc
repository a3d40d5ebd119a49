// Transposing between planes, where the pixels of one channel or block are adjacent, and packed
// pixels, where the channels are. It moves units of 1, 2, 4 or 8 bytes and knows no dtype.

enum class toward : std::uint8_t { planes, pixels };

// Doing the same again, some bytes further on each side.
struct repetition {
  index_t count = 1;
  index_t planar_step = 0;
  index_t packed_step = 0;
};

struct weaving {
  strided planar;  // From plane to plane.
  strided packed;  // From pixel to pixel.
  index_t planes;
  index_t width;  // Units in a packed pixel. Those past `planes` may be read, and are filled.
  index_t pixels;
  std::uint8_t fill = 0;
  repetition lines{};
};

// `Count` planes by one vector of pixels. A dense tile's pixels are exactly `Count` units long;
// any other tile takes one piece out of each pixel.
template <int Unit, int Count, bool Dense, class Vector>
struct weave_tile {
  static constexpr int planes = Count;
  static constexpr bool is_dense = Dense;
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
    const index_t apart = Dense ? Count * piece_bytes : opaque(per_piece * from.step);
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
    const index_t apart = Dense ? Count * piece_bytes : opaque(per_piece * to.step);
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

  // The same for a line of half a piece or more, as its two ends, which overlap. The second lies
  // `apart` pixels after the first.
  template <toward Goal>
  [[gnu::always_inline]] static void move_ends(strided planar, std::byte* packed, index_t apart,
                                               index_t present, piece fill) {
    static_assert(is_piece && Dense && Count % 2 == 0);
    using ends = elements_of<std::uint64_t, piece>;
    const auto packed_piece = [=](int i) {
      return packed + (i % (Count / 2) * piece_bytes) + (i / (Count / 2) * apart * Count * Unit);
    };
    piece v[Count];
#pragma GCC unroll 16
    for (int i = 0; i < Count; ++i) {
      const std::byte* const line = planar.data + (i * planar.step);
      v[i] = Goal == toward::planes ? load_as<piece>(packed_piece(i))
             : i < present          ? as<piece>(ends{load_as<std::uint64_t>(line),
                                            load_as<std::uint64_t>(line + (apart * Unit))})
                                    : fill;
    }
    Goal == toward::pixels ? pack_planes<Unit>(v) : unpack_planes<Unit>(v);
#pragma GCC unroll 16
    for (int i = 0; i < Count; ++i, planar.data += planar.step) {
      if (Goal == toward::pixels) {
        store_whole(packed_piece(i), v[i]);
      } else if (i < present) {
        store_whole(planar.data, +as<ends>(v[i])[0]);
        store_whole(planar.data + (apart * Unit), +as<ends>(v[i])[1]);
      }
    }
  }

  // The same for fewer pixels, of which a plane has this many `bytes`.
  template <toward Goal>
  [[gnu::always_inline]] static void move_first(strided planar, std::byte* packed, index_t bytes,
                                                index_t present, words fill) {
    static_assert(moves_whole);
    const auto bytes_of = [bytes](int i) {
      return bounded((Count * bytes) - whole_offset(i), 0, vector_bytes);
    };
    words v[Count];
    if constexpr (Goal == toward::pixels) {
#pragma GCC unroll 16
      for (int i = 0; i < Count; ++i, planar.data = opaque(planar.data + planar.step))
        v[i] = i < present ? load_bytes(planar.data, bytes) : fill;
      pack_planes<Unit>(v);
#pragma GCC unroll 16
      for (int i = 0; i < Count; ++i) {
        if (i % pieces == 0) exchange_pieces(v, i);
        if (bytes_of(i) > 0) store_bytes(packed + whole_offset(i), v[i], bytes_of(i));
      }
    } else {
#pragma GCC unroll 16
      for (int i = 0; i < Count; ++i) {
        v[i] = bytes_of(i) > 0 ? load_bytes(packed + whole_offset(i), bytes_of(i)) : words{};
        if (i % pieces == pieces - 1) exchange_pieces(v, i + 1 - pieces);
      }
      unpack_planes<Unit>(v);
#pragma GCC unroll 16
      for (int i = 0; i < Count; ++i, planar.data = opaque(planar.data + planar.step)) {
        if (i < present) store_bytes(planar.data, v[i], bytes);
      }
    }
  }
};

// Tiles along one line of pixels. The last overlaps its neighbour.
template <int Unit, toward Goal, class Tile, class Vector>
[[gnu::always_inline]] inline void weave_line(strided planar, strided packed, index_t pixels,
                                              index_t present, Vector fill) {
  while (true) {
    for (; pixels >= Tile::pixels; pixels -= Tile::pixels) {
      Tile::template move<Goal>(planar, packed, present, fill);
      planar.data += sizeof(Vector);
      packed.data += Tile::pixels * packed.step;
    }
    if (pixels == 0) return;
    planar.data -= (Tile::pixels - pixels) * Unit;
    packed.data -= (Tile::pixels - pixels) * packed.step;
    pixels = Tile::pixels;
  }
}

// Whole tiles across all the planes, for as many pixels as fill some cache lines of each.
template <int Unit, toward Goal, class Tile, class Vector>
[[gnu::noinline]] void weave_across(strided planar, strided packed, index_t tiles, index_t pixels) {
  for (; tiles > 0; --tiles) {
    weave_line<Unit, Goal, Tile>(planar, packed, pixels, Tile::planes, Vector{});
    planar.data += Tile::planes * planar.step;
    packed.data += piece_bytes;
  }
}

// One cache line of each plane is fastest if it is one store, and planes that share cache sets need
// more. But the pixels' lines must stay in the first cache, in the sets that their step reaches.
template <int Unit, class Vector>
inline index_t pixels_across(index_t plane_step, index_t pixel_step) {
  constexpr index_t line_pixels = cache_line / Unit;
  constexpr index_t way_bytes = 4096;
  constexpr index_t ways = 8;
  const int period = trailing_zeros(static_cast<std::uint32_t>(pixel_step | way_bytes));
  const index_t kept_lines = (ways * way_bytes) >> period;
  const index_t wanted = plane_step % 512 == 0                       ? 4
                         : sizeof(Vector) == cache_line && Unit >= 4 ? 1
                                                                     : 2;
  return bounded(kept_lines / line_pixels, 1, wanted) * line_pixels;
}

template <int Unit, toward Goal, class Tile, class Vector>
[[gnu::noinline]] void weave_tiles(const weaving& area) {
  auto [planar, packed, planes, width, pixels, fill_byte, lines] = area;
  const Vector fill = Vector{} + in_each_byte(fill_byte);
  for (; lines.count > 0; --lines.count) {
    if constexpr (Tile::is_dense) {
      weave_line<Unit, Goal, Tile>(planar, {packed.data, Tile::planes * Unit}, pixels, planes,
                                   fill);
    } else {
      const index_t stretch = pixels_across<Unit, Vector>(planar.step, packed.step);
      const index_t whole = planes / Tile::planes;
      for (index_t x = 0, count = 0; x < pixels && whole > 0; x += count) {
        count = whole == 1 || pixels - x < stretch + Tile::pixels ? pixels - x : stretch;
        weave_across<Unit, Goal, Tile, Vector>({planar.data + (x * Unit), planar.step},
                                               {packed.data + (x * packed.step), packed.step},
                                               whole, count);
      }
      for (index_t next = whole * Tile::planes; next < (Goal == toward::pixels ? width : planes);
           next += Tile::planes) {
        const index_t plane = lesser(next, width - Tile::planes);
        weave_line<Unit, Goal, Tile>({planar.data + (plane * planar.step), planar.step},
                                     {packed.data + (plane * Unit), packed.step}, pixels,
                                     planes - plane, fill);
      }
    }
    planar.data += lines.planar_step;
    packed.data += lines.packed_step;
  }
}

// Lines that are shorter than a vector, each in one masked tile.
template <int Unit, toward Goal, class Tile>
[[gnu::noinline]] void weave_short_lines(const weaving& area) {
  auto [planar, packed, planes, width, pixels, fill_byte, lines] = area;
  const words fill = words{} + in_each_byte(fill_byte);
  for (; lines.count > 0; --lines.count) {
    Tile::template move_first<Goal>(planar, packed.data, pixels * Unit, planes, fill);
    planar.data += lines.planar_step;
    packed.data += lines.packed_step;
  }
}

// Lines of half a piece or more.
template <int Unit, toward Goal, class Tile>
[[gnu::noinline]] void weave_line_ends(const weaving& area) {
  auto [planar, packed, planes, width, pixels, fill_byte, lines] = area;
  const piece fill = piece{} + in_each_byte(fill_byte);
  for (; lines.count > 0; --lines.count) {
    Tile::template move_ends<Goal>(planar, packed.data, pixels - (Tile::pixels / 2), planes, fill);
    planar.data += lines.planar_step;
    packed.data += lines.packed_step;
  }
}

// What a weave must be ready for. Long lines have no gaps, and fill a vector; their packed pixels
// fill a piece.
enum class line_kinds : std::uint8_t { any, only_long };

template <int Unit, toward Goal, int Count, bool Dense, line_kinds Lines = line_kinds::any>
inline bool weave_if_suited(const weaving& area) {
  if constexpr (Count < 2 || (Count != 3 && Count * Unit > piece_bytes)) {
    return false;
  } else {
    using tile = weave_tile<Unit, Count, Dense, words>;
    if (Dense ? area.width != Count || area.packed.step != Count * Unit : area.width < Count) {
      return false;
    }
    if (area.pixels * Unit >= vector_bytes) {
      weave_tiles<Unit, Goal, tile, words>(area);
    } else if constexpr (Lines == line_kinds::only_long) {
      left_schedule();
    } else if constexpr (has_free_masks && tile::moves_whole) {
      weave_short_lines<Unit, Goal, tile>(area);
    } else {
      using short_tile = weave_tile<Unit, Count, Dense, piece>;
      if (area.pixels * Unit >= piece_bytes) {
        weave_tiles<Unit, Goal, short_tile, piece>(area);
      } else if constexpr (Dense && Unit == 1 && Count == 4) {  // NHWCD4's rows cannot be joined.
        if (2 * area.pixels < piece_bytes) return false;
        weave_line_ends<Unit, Goal, short_tile>(area);
      } else {
        return false;
      }
    }
    return true;
  }
}

// Pixels that are shorter than a piece, by way of scratch in which each has a whole one.
template <int Unit, toward Goal>
[[gnu::noinline]] void weave_short_pixels(const weaving& area) {
  constexpr index_t stretch = 256;
  constexpr int count = piece_bytes / Unit;
  alignas(cache_line) std::byte scratch[stretch * piece_bytes];
  const strided roomy{scratch, piece_bytes};
  auto [planar, packed, planes, width, pixels, fill, lines] = area;
  const index_t each = lesser(stretch, pixels);
  for (; lines.count > 0; --lines.count) {
    for (index_t next = 0; next < pixels; next += each) {
      const index_t x = lesser(next, pixels - each);
      const strided tight{packed.data + (x * packed.step), packed.step};
      if (Goal == toward::planes) copy_runs(tight, roomy, planes * Unit, each);
      weave_if_suited<Unit, Goal, count, false>(
          {{planar.data + (x * Unit), planar.step}, roomy, planes, count, each, fill});
      if (Goal == toward::pixels) copy_runs(roomy, tight, width * Unit, each);
    }
    planar.data += lines.planar_step;
    packed.data += lines.packed_step;
  }
}

// For any unit, and planes whose pixels lie `pixel_step` bytes apart.
template <toward Goal>
[[gnu::noinline]] void weave_by_copying(const weaving& area, index_t unit, index_t pixel_step) {
  auto [planar, packed, planes, width, pixels, fill, lines] = area;
  const index_t stretch = planes == 1 ? pixels : 64;
  for (; lines.count > 0; --lines.count) {
    for (index_t x = 0; x < pixels; x += stretch) {
      const index_t count = lesser(stretch, pixels - x);
      for (index_t i = 0; i < planes; ++i) {
        const strided plane{planar.data + (i * planar.step) + (x * pixel_step), pixel_step};
        const strided slot{packed.data + (x * packed.step) + (i * unit), packed.step};
        copy_runs(Goal == toward::pixels ? plane : slot, Goal == toward::pixels ? slot : plane,
                  unit, count);
      }
    }
    if (Goal == toward::pixels && width > planes) {
      fill_runs({packed.data + (planes * unit), packed.step}, fill, (width - planes) * unit,
                pixels);
    }
    planar.data += lines.planar_step;
    packed.data += lines.packed_step;
  }
}

// `DenseWidths` are the widths of gapless pixels that are worth tiles of their own.
template <int Unit, toward Goal, line_kinds Lines, int... DenseWidths>
inline void weave(const weaving& area, index_t pixel_step = Unit) {
  if constexpr (Unit < piece_bytes) {
    // With the sides swapped, long pixels are stored as whole vectors.
    if (Goal == toward::pixels && pixel_step == Unit && area.planes == area.width &&
        area.planes * Unit >= vector_bytes && area.pixels * Unit >= piece_bytes) {
      const repetition& lines = area.lines;
      weave_if_suited<Unit, toward::planes, piece_bytes / Unit, false, Lines>(
          {area.packed,
           area.planar,
           area.pixels,
           area.pixels,
           area.planes,
           0,
           {lines.count, lines.packed_step, lines.planar_step}});
      return;
    }
    if (pixel_step == Unit) {
      if ((weave_if_suited<Unit, Goal, DenseWidths, true, Lines>(area) || ...) ||
          weave_if_suited<Unit, Goal, piece_bytes / Unit, false, Lines>(area)) {
        return;
      }
      if constexpr (Unit <= 2 && Lines == line_kinds::any) {
        if (area.planes > 2 && area.pixels * Unit >= piece_bytes)
          return weave_short_pixels<Unit, Goal>(area);
      }
    }
  }
  if constexpr (Lines == line_kinds::any) {
    weave_by_copying<Goal>(area, Unit, pixel_step);
  } else {
    left_schedule();
  }
}
