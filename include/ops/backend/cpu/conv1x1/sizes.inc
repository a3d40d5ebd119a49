// The sizes of conv1x1 tiles and blocks.

template <class Products>
inline constexpr int widest_panel = form_of<Products>.widest_panel();
template <class Products>
inline constexpr int widest_window_panel = form_of<Products>.widest_panel(true);
template <class Products>
inline constexpr int turn_words = form_of<Products>.turn_words();
template <class Products>
using shape_of = product_shape<form_of<Products>>;

// Pixels in a tile of this many vectors. Tiles one pixel shorter make up the remainder.
constexpr int tile_pixels(int width) {
  if (multiplies_by_lane) return width == 4 ? 5 : width == 3 ? 6 : 8;  // Inputs take registers too.
  if (registers >= 32) return width == 4 ? 6 : 8;
  return width == 1 ? 8 : 12 / width;
}
constexpr int low_tile_pixels(int width) { return tile_pixels(width) - (width == 1 ? 0 : 1); }
// From this many pixels on, a line loses at most 2% where its last tile overlaps in place of those.
inline constexpr index_t evenly_tiled_line = 256;
// Tiles cover shorter rows badly, so those are joined in scratch.
inline constexpr index_t long_row = 20;
// A block of inputs that stays in the first cache, and one that stays in the second.
inline constexpr index_t near_block_bytes = 16384;
inline constexpr index_t far_block_bytes = 131072;
// A block's inputs stay in the second cache while every panel passes over them. Staged inputs that
// few panels read stay in the first.
template <product_form Form>
constexpr index_t block_pixels(const product_shape<Form>& size, bool staged = false) {
  constexpr index_t whole_tiles = 24;
  const index_t block_bytes = staged && size.panels.count <= 2 ? near_block_bytes : far_block_bytes;
  // Each block reads all the weights, so many panels need more pixels to repay that.
  const index_t least = size.panels.count > 2 ? 3 : 1;
  return bounded(block_bytes / 4 / size.depth / whole_tiles, least, 16) * whole_tiles;
}
// A sum of more than twice this depth goes in passes, unless all its inputs make one block.
inline constexpr index_t deepest_pass = 128;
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
