// What depthwise tiles cover in one go.

// Some planes of one image, with steps in bytes.
struct plane_set {
  const std::byte* src;  // Input (0, 0) of the first plane.
  std::byte* dst;        // The first output to compute.
  const std::byte* weights;
  const std::uint32_t* starts;
  index_t count;
  index_t channels;  // In each plane.
  strides src_step;
  strides dst_step;
  index_t weights_step;  // From one vector's or block's channels to the next.
  size2 tap_step;        // Within their weights.
  window_axis down;
  window_axis across;
  tile_clamp bounds;
  index_t src_ahead = 0;          // Where tiles that go down find what is worth fetching early.
  bool is_beyond_caches = false;  // Then tiles along rows fetch early too.
  bool is_doubled = false;  // The axes have a zero between each two inputs, and memory has none.

  [[nodiscard]] tile_place first_plane() const { return {src, weights, starts, dst, 0, 0}; }

  // Each plane has this many `groups` of weights.
  [[gnu::always_inline]] void next_plane(index_t groups, tile_place& at, index_t planes = 1) const {
    at.in += planes * src_step.plane;
    at.out += planes * dst_step.plane;
    at.weights += planes * groups * weights_step;
    at.start += planes * channels;
  }

  // For planes of one vector each.
  void skip_planes(index_t skipped) {
    src += skipped * src_step.plane;
    dst += skipped * dst_step.plane;
    weights += skipped * weights_step;
    starts += skipped * lanes;
  }

  // Of one plane whose channels are no whole vectors.
  void keep_last_vector(index_t element_bytes) {
    src += (channels - lanes) * element_bytes;
    dst += (channels - lanes) * element_bytes;
    weights += divide_up(channels, lanes) * weights_step;
    starts += channels - lanes;
    channels = lanes;
  }
};
