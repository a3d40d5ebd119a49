// The sizes of conv2d's blocks and passes. Its tiles are those of conv1x1.

// A pass adds this many words to every sum of a block. Its part of a panel stays in the first
// cache.
inline constexpr index_t pass_words = 96;
// A block's sums and staged inputs stay in the second cache.
inline constexpr index_t most_block_pixels = 224;
inline constexpr index_t most_tapwise_pixels = 288;
inline constexpr index_t staged_block_bytes = 393216;

// Each block of Winograd's tiles reads all the weights, so it needs enough tiles to repay that. It
// takes more while their transformed inputs leave room in the second cache.
inline constexpr index_t fewest_block_tiles = 32;
inline constexpr index_t most_block_tiles = 64;
inline constexpr index_t transformed_block_bytes = 196608;
inline constexpr index_t most_row_pixels = 64;  // Its staged rows stay in the first cache.

// Pixels in a stem's tile of this many vectors, and in its block.
constexpr int stem_pixels(int width) {
  return width > 1 ? tile_pixels(width) : registers >= 32 ? 14 : 8;
}
inline constexpr index_t stem_block_pixels = 1024;
