// Rearranging units of 1, 2, 4 or 8 bytes. Most of it stays within pieces of 16 bytes, where every
// instruction set shuffles fastest, and so works on a `piece` as on `words`.

inline constexpr int piece_bytes = 16;
inline constexpr int pieces = vector_bytes / piece_bytes;
using piece [[gnu::vector_size(piece_bytes)]] = std::uint32_t;

template <class Element, int Bytes>
struct vector_with {
  using type [[gnu::vector_size(Bytes)]] = Element;
};
// A vector's bytes seen as elements of any type.
template <class Element, class Vector = words>
using elements_of = typename vector_with<Element, sizeof(Vector)>::type;

template <int Unit, class Pattern, class Vector, int... Index>
[[gnu::always_inline]] inline Vector shuffle_each(Vector a, Vector b,
                                                  std::integer_sequence<int, Index...> /*units*/) {
  using units = elements_of<unsigned_of<Unit>, Vector>;
  return as<Vector>(
      pick_lanes<Pattern::source(Index, int{sizeof...(Index)})...>(as<units>(a), as<units>(b)));
}

// Unit i of the result is unit `Pattern::source(i, count)` of `a` followed by `b`.
template <int Unit, class Pattern, class Vector>
[[gnu::always_inline]] inline Vector shuffle(Vector a, Vector b) {
  return shuffle_each<Unit, Pattern>(a, b,
                                     std::make_integer_sequence<int, sizeof(Vector) / Unit>{});
}

template <int Unit, int Half>
struct zipped {
  static constexpr int source(int i, int count) {
    constexpr int per_piece = piece_bytes / Unit;
    const int within = i % per_piece;
    return (i - within) + (Half * per_piece / 2) + (within / 2) + (within % 2 * count);
  }
};
// Units from `a` and `b` in turn, out of the low (0) or high (1) half of each piece.
template <int Unit, int Half, class Vector>
[[gnu::always_inline]] inline Vector zip(Vector a, Vector b) {
  return shuffle<Unit, zipped<Unit, Half>>(a, b);
}

// Perfect shuffles of the units in each piece of all vectors. Each rotates the bits of a unit's
// number left by one, so that enough of them make any transpose.
template <int Unit, int Rounds, class Vector, int Count>
[[gnu::always_inline]] inline void riffle(Vector (&v)[Count]) {
  if constexpr (Rounds > 0) {
    Vector next[Count];
#pragma GCC unroll 16
    for (int i = 0; i < Count / 2; ++i) {
      next[2 * i] = zip<Unit, 0>(v[i], v[i + (Count / 2)]);
      next[(2 * i) + 1] = zip<Unit, 1>(v[i], v[i + (Count / 2)]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < Count; ++i) v[i] = next[i];
    riffle<Unit, Rounds - 1>(v);
  }
}

// Three is coprime to a piece's length, so a plane's units take each place of a piece just once in
// three packed pieces. One shuffle per plane moves them there, and blends do the rest.
template <int Unit, int Plane, bool ToPacked>
struct spread_by_three {
  static constexpr int source(int i, int /*count*/) {
    constexpr int per_piece = piece_bytes / Unit;
    const int within = i % per_piece;
    if (!ToPacked) return i - within + (((3 * within) + Plane) % per_piece);
    int pixel = 0;
    while (((3 * pixel) + Plane) % per_piece != within) ++pixel;
    return i - within + pixel;
  }
};
// Takes from the second vector the places where packed piece `Packed` holds plane `Plane`.
template <int Unit, int Packed, int Plane>
struct blend_by_three {
  static constexpr int source(int i, int count) {
    constexpr int per_piece = piece_bytes / Unit;
    return ((Packed * per_piece) + (i % per_piece)) % 3 == Plane ? count + i : i;
  }
};

template <int Unit, class Vector, int... Each>
[[gnu::always_inline]] inline void pack_three(Vector (&v)[3],
                                              std::integer_sequence<int, Each...> /*three*/) {
  const Vector placed[]{shuffle<Unit, spread_by_three<Unit, Each, true>>(v[Each], v[Each])...};
  ((v[Each] = shuffle<Unit, blend_by_three<Unit, Each, 2>>(
        pinned(shuffle<Unit, blend_by_three<Unit, Each, 1>>(placed[0], placed[1])), placed[2])),
   ...);
}
template <int Unit, class Vector, int... Each>
[[gnu::always_inline]] inline void unpack_three(Vector (&v)[3],
                                                std::integer_sequence<int, Each...> /*three*/) {
  const Vector found[]{pinned(shuffle<Unit, blend_by_three<Unit, 2, Each>>(
      pinned(shuffle<Unit, blend_by_three<Unit, 1, Each>>(v[0], v[1])), v[2]))...};
  ((v[Each] = shuffle<Unit, spread_by_three<Unit, Each, false>>(found[Each], found[Each])), ...);
}

// From one plane in each vector to pixels of `Count` units, piece by piece.
template <int Unit, class Vector, int Count>
[[gnu::always_inline]] inline void pack_planes(Vector (&v)[Count]) {
  if constexpr (Count == 3) {
    pack_three<Unit>(v, std::make_integer_sequence<int, 3>{});
  } else {
    riffle<Unit, std::countr_zero(unsigned{Count})>(v);
  }
}
// The reverse.
template <int Unit, class Vector, int Count>
[[gnu::always_inline]] inline void unpack_planes(Vector (&v)[Count]) {
  if constexpr (Count == 3) {
    unpack_three<Unit>(v, std::make_integer_sequence<int, 3>{});
  } else {
    riffle<Unit, std::countr_zero(unsigned{piece_bytes / Unit})>(v);
  }
}

// Each quarter of a vector lies `step` bytes after the one before.
template <class Vector = words>
inline Vector load_quarters(const std::byte* from, index_t step) {
  if constexpr (sizeof(Vector) == 4 * piece_bytes) {
    return load_pieces(from, step);
  } else {
    using quarter = unsigned_of<sizeof(Vector) / 4>;
    return as<Vector>(elements_of<quarter, Vector>{
        load_as<quarter>(from), load_as<quarter>(from + step), load_as<quarter>(from + (2 * step)),
        load_as<quarter>(from + (3 * step))});
  }
}
template <class Vector>
inline void store_quarters(std::byte* to, index_t step, Vector v) {
  if constexpr (sizeof v == 4 * piece_bytes) {
    store_pieces(to, step, v);
  } else {
    const auto quarters = as<elements_of<unsigned_of<sizeof v / 4>, Vector>>(v);
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) store_whole(to + (i * step), +quarters[i]);
  }
}

// Transposes the lanes of one vector, seen as a matrix of `Rows` rows.
template <int Rows>
struct transposed_lanes {
  static constexpr int source(int i, int count) { return (i % Rows * (count / Rows)) + (i / Rows); }
};
// Between four pixels of `lanes` bytes in a row, and the order that `pack_saturated` gives them.
inline words pixels_to_pieces(words v) { return shuffle<4, transposed_lanes<4>>(v, v); }
inline words pieces_to_pixels(words v) { return shuffle<4, transposed_lanes<pieces>>(v, v); }
