// The sizes of conv1x1 tiles and blocks. `widest_panel` gives a tile's width.

// Pixels in a tile of this many vectors. Tiles one pixel shorter make up the remainder.
constexpr int tile_pixels(int width) {
  if (multiplies_by_lane) return width == 4 ? 5 : width == 3 ? 6 : 8;  // Inputs take registers too.
  if (registers >= 32) return width == 4 ? 6 : 8;
  return width == 1 ? 8 : 12 / width;
}
// Tiles cover shorter rows badly, so those are joined in scratch.
inline constexpr index_t long_row = 20;
// A block of inputs that stays in the first cache, and one that stays in the second.
inline constexpr index_t near_block_bytes = 16384;
inline constexpr index_t far_block_bytes = 131072;
// Tiles fetch inputs and outputs this early, if their tensors are this large. Smaller ones are in
// the second cache, and on Zen fetching them would only push the weights out of the first.
inline constexpr index_t pixels_ahead = 12;
inline constexpr index_t fetched_input_bytes = 1 << 19;
inline constexpr index_t fetched_output_bytes = 2 << 20;
inline constexpr index_t compact_task_pixels = 48;  // Under -Os.

// A tile in NCHW: outputs by vectors of pixels.
inline constexpr int planar_outputs = registers >= 32 && lanes >= 8 ? 8 : 4;
static_assert(lanes % planar_outputs == 0, "a tile may not span two panels");
inline constexpr int widest_strip = is_fallback ? 2 : 3;
// Its input channels in one pass. Their strip and their part of a panel stay in the first cache.
inline constexpr index_t planar_depth = registers >= 32 ? 96 : 128;
