// A half turn reverses each row, and their order.

template <int Unit>
struct reversed_in_pieces {
  static constexpr int source(int i, int /*count*/) { return i ^ ((piece_bytes / Unit) - 1); }
};
struct reversed_pieces {
  static constexpr int source(int i, int count) { return i ^ (count - 4); }
};

template <int Unit>
inline words reverse(words v) {
  const words within = pinned(shuffle<Unit, reversed_in_pieces<Unit>>(v, v));
  return shuffle<4, reversed_pieces>(within, within);
}

// For a row of pixels without gaps. Pixels of three units are split into planes for it.
template <int Bytes>
inline bool reverse_if_suited(const std::byte* from, std::byte* to, index_t pixel_bytes,
                              index_t pixels) {
  constexpr int unit = Bytes % 3 == 0 ? Bytes / 3 : Bytes;
  constexpr index_t step = vector_bytes / unit;
  if (pixel_bytes != Bytes || pixels < step) return false;
  for (index_t next = 0; next < pixels; next += step) {
    const index_t x = lesser(next, pixels - step);
    auto* const in = const_cast<std::byte*>(from) + ((pixels - step - x) * Bytes);
    if constexpr (unit == Bytes) {
      store_whole(to + (x * Bytes), reverse<unit>(load_as<words>(in)));
    } else {
      using tile = weave_tile<unit, 3, true, words>;
      words planes[3];
      tile::load_packed(planes, {in, Bytes});
      unpack_planes<unit>(planes);
#pragma GCC unroll 3
      for (words& plane : planes) plane = reverse<unit>(plane);
      pack_planes<unit>(planes);
      tile::store_packed(planes, {to + (x * Bytes), Bytes});
    }
  }
  return true;
}
