// The sizes of the local layer's tasks. Its tiles are those of conv/column_tile.inc.

struct local_forward_sizes {
  static constexpr index_t most_images = 32;
  static constexpr index_t most_outputs = 256;
  static constexpr index_t most_positions = 16;
  static constexpr index_t most_positions_alone = 64;  // Of a single image.
  static constexpr index_t staged_floats = 16384;      // Of a single image.
  // A batch passes over each weight several times, and should find this many taps of a position in
  // the first cache.
  static constexpr index_t cached_taps = 256;
};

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
