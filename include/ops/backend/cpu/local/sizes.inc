// The sizes of the local layer's tasks and tiles.

struct local_forward_sizes {
  static constexpr index_t most_images = 32;
  static constexpr index_t most_outputs = 256;
  static constexpr index_t most_positions = 16;
  static constexpr index_t most_positions_alone = 64;  // Of a single image.
  static constexpr index_t staged_floats = 16384;
  // From this many on, it pays to gather the planes of NCHW, whose rows fill few of their lines.
  static constexpr index_t staged_planar_images = 16;
};

// Images in a tile of this many vectors of outputs, and in the lower one that makes up the rest.
constexpr int batch_tile(index_t width) { return width <= 1 ? 8 : 6; }
inline constexpr int low_batch_tile = 4;
inline constexpr int widest_single_row = 8;

struct local_data_gradient_sizes {
  static constexpr int images = 4;
  static constexpr index_t most_columns = 16;
  static constexpr index_t most_channels = 64;
};

struct local_filter_gradient_sizes {
  static constexpr index_t most_images = 32;
  static constexpr index_t most_channels = 16;
  static constexpr index_t most_outputs = 64;
};
