// 4-bit codes to bytes and back, so that they move as bytes do.

inline void unpack_nibbles(const std::byte* codes, index_t offset, std::uint8_t* to,
                           index_t count) {
  if (offset % 2 != 0) {
    *to++ = read_nibble(codes, offset++);
    --count;
  }
  for (; count >= 2 * piece_bytes; count -= 2 * piece_bytes, offset += 2 * piece_bytes) {
    const auto pairs = load_as<piece>(codes + (offset / 2));
    const piece low = pairs & 0x0F0F0F0FU;
    const piece high = (pairs >> 4) & 0x0F0F0F0FU;
    store_whole(to, zip<1, 0>(low, high));
    store_whole(to + piece_bytes, zip<1, 1>(low, high));
    to += 2 * piece_bytes;
  }
  for (index_t i = 0; i < count; ++i) to[i] = read_nibble(codes, offset + i);
}

inline void pack_nibbles(const std::uint8_t* from, std::byte* codes, index_t offset,
                         index_t count) {
  if (offset % 2 != 0) {
    write_nibble(codes, offset++, *from++);
    --count;
  }
  for (; count >= 2 * piece_bytes; count -= 2 * piece_bytes, offset += 2 * piece_bytes) {
    piece halves[]{load_as<piece>(from), load_as<piece>(from + piece_bytes)};
    unpack_planes<1>(halves);
    store_whole(codes + (offset / 2), (halves[0] & 0x0F0F0F0FU) | ((halves[1] & 0x0F0F0F0FU) << 4));
    from += 2 * piece_bytes;
  }
  for (index_t i = 0; i < count; ++i) write_nibble(codes, offset + i, from[i]);
}

// The bytes of scratch that a relayout has for each side of a patch.
inline constexpr index_t relayout_scratch = 8192;

template <int Block>
void read_nibbles(const tensor& from, const tensor& planes, const patch& part, std::uint8_t zero) {
  alignas(cache_line) std::uint8_t memory[relayout_scratch];
  const tensor bytes = stand_in(memory, from, part, 8, true);
  for_each_run(from, bytes, part, [&](index_t c, index_t y, index_t x, index_t count) {
    unpack_nibbles(from.data, from.offset(part.n, c, y, x), bytes.at<std::uint8_t>(0, c, y, x),
                   count);
  });
  transfer<1, Block, 1>(bytes, planes, part, zero);
}

template <int Block>
void write_nibbles(const tensor& planes, const tensor& to, const patch& part, std::uint8_t zero) {
  alignas(cache_line) std::uint8_t memory[relayout_scratch];
  const tensor bytes = stand_in(memory, to, part, 8, true);
  transfer<1, 1, Block>(planes, bytes, part, zero);
  for_each_run(to, bytes, part, [&](index_t c, index_t y, index_t x, index_t count) {
    pack_nibbles(bytes.at<std::uint8_t>(0, c, y, x), to.data, to.offset(part.n, c, y, x), count);
  });
}
