// Winograd's transforms along one axis. Each lane is a channel. packing.hpp has that of the
// weights.

// Two more inputs than a tile has outputs become one value for each point.
template <int Tile, class Vector>
[[gnu::always_inline]] inline void transform_inputs(const std::byte* from, index_t from_step,
                                                    std::byte* to, index_t to_step) {
  Vector d[Tile + 2];
#pragma GCC unroll 6
  for (Vector& each : d) {
    each = load_as<Vector>(from);
    from += from_step;
  }
  const auto put = [&](Vector v) {
    store_whole(to, v);
    to += to_step;
  };
  if constexpr (Tile == 2) {
    put(d[0] - d[2]);
    put(d[1] + d[2]);
    put(d[2] - d[1]);
    put(d[3] - d[1]);
  } else {
    constexpr float inner = inner_point * inner_point;
    constexpr float outer = outer_point * outer_point;
    const floats both = splat(inner * outer);
    const floats either = splat(-(inner + outer));
    put(multiply_add(d[0], both, multiply_add(d[2], either, d[4])));
#pragma GCC unroll 2
    for (const bool is_inner : {true, false}) {
      const floats other = splat(is_inner ? -outer : -inner);
      const floats even = multiply_add(d[2], other, d[4]);
      const floats odd = multiply_add(d[1], other, d[3]);
      const float point = is_inner ? inner_point : outer_point;
      put(multiply_add(odd, splat(point), even));
      put(multiply_add(odd, splat(-point), even));
    }
    put(multiply_add(d[1], both, multiply_add(d[3], either, d[5])));
  }
}

// The sums of all points become a tile's outputs.
template <int Tile, class Vector>
[[gnu::always_inline]] inline void transform_sums(const std::byte* from, index_t step,
                                                  Vector (&outputs)[Tile]) {
  Vector m[Tile + 2];
#pragma GCC unroll 6
  for (Vector& each : m) {
    each = load_as<Vector>(from);
    from += step;
  }
  const Vector even = m[1] + m[2];
  const Vector odd = m[1] - m[2];
  if constexpr (Tile == 2) {
    outputs[0] = m[0] + even;
    outputs[1] = odd + m[3];
  } else {
    constexpr float inner = inner_point;
    constexpr float outer = outer_point;
    const floats outer_even = m[3] + m[4];
    const floats outer_odd = m[3] - m[4];
    outputs[0] = m[0] + even + outer_even;
    outputs[1] = multiply_add(odd, splat(inner), outer_odd * outer);
    outputs[2] = multiply_add(even, splat(inner * inner), outer_even * (outer * outer));
    outputs[3] = multiply_add(odd, splat(inner * inner * inner),
                              multiply_add(outer_odd, splat(outer * outer * outer), m[5]));
  }
}

// A row of tiles, of one vector of channels. Its staged rows are transformed in place, downwards,
// so that neighbouring tiles share the work on their common columns.
template <int Tile, class Vector>
[[gnu::noinline]] void transform_input_tiles(std::byte* staged, index_t tiles, std::byte* to,
                                             index_t place_step) {
  const index_t row = ((tiles * Tile) + 2) * vector_bytes;
  for (std::byte* column = staged; column != staged + row; column += vector_bytes)
    transform_inputs<Tile, Vector>(column, row, column, row);
  for (int y = 0; y < Tile + 2; ++y, staged += row, to += (Tile + 2) * place_step) {
    for (index_t i = 0; i < tiles; ++i) {
      transform_inputs<Tile, Vector>(staged + (i * Tile * vector_bytes), vector_bytes,
                                     to + (i * vector_bytes), place_step);
    }
  }
}

// A row of tiles becomes `Tile` rows of pixels. A pixel's sums take `pitch` bytes on both sides.
template <int Tile, class Vector>
[[gnu::noinline]] void transform_sum_tiles(const std::byte* from, index_t place_step, index_t tiles,
                                           const std::uint32_t* starts, index_t pitch,
                                           std::byte* to) {
  const index_t row = tiles * Tile * pitch;
  for (; tiles > 0; --tiles, from += pitch, to += Tile * pitch) {
    for (index_t c = 0; c < pitch; c += vector_bytes) {
      Vector across[Tile + 2][Tile];
      const std::byte* first = from + c;
#pragma GCC unroll 6
      for (auto& each : across) {
        transform_sums<Tile>(first, place_step, each);
        first = opaque(first + ((Tile + 2) * place_step));
      }
      const auto start = load_as<Vector>(starts + (c / 4));
      std::byte* column = to + c;
#pragma GCC unroll 4
      for (int x = 0; x < Tile; ++x, column = opaque(column + pitch)) {
        Vector down[Tile];
        transform_sums<Tile>(reinterpret_cast<const std::byte*>(&across[0][x]), sizeof across[0],
                             down);
#pragma GCC unroll 4
        for (int y = 0; y < Tile; ++y) {
          // The weights of integers were doubled along both axes.
          if constexpr (std::is_same_v<Vector, words>) down[y] = as<words>(as<ints>(down[y]) >> 2);
          store_whole(column + (y * row), down[y] + start);
        }
      }
    }
  }
}
