// What the 8-bit 3x3 windows take: some rows of outputs of some vectors of channels.

// Of one vector of channels, as `pack_depthwise_filter` leaves them.
template <class Products>
inline constexpr index_t rolled_weight_bytes = 24 / Products::depth * vector_bytes;

struct rolled_rows {
  const std::byte* src;  // Pixel (0, 0) of the first vector.
  std::byte* dst;
  const std::byte* weights;
  const std::uint32_t* starts;
  const float* multipliers;
  index_t vectors;
  interval rows;

  template <class Products>
  [[gnu::always_inline]] void skip(index_t count, index_t src_bytes, index_t dst_bytes) {
    src += src_bytes;
    dst += dst_bytes;
    weights += count * rolled_weight_bytes<Products>;
    starts += count * lanes;
    multipliers += count * lanes;
    vectors -= count;
  }
};
