// A convolution as a matrix product per group, and its weights packed as panels.

// Words in one turn of a tile's loop.
template <class Products>
inline constexpr int turn_words = Products::depth == 4 ? 4 : 2;

// A data gradient is the same product with the filter transposed. A sum goes through the channels
// in chunks, and within a chunk tap by tap.
template <class Products>
struct product_shape {
  index_t inputs;  // Channels of one group.
  index_t outputs;
  index_t padded_inputs;
  index_t chunk;
  index_t depth;  // 32-bit words of inputs in a sum.
  panel_split panels;

  // Without `chunk_words`, all channels are one chunk and nothing is padded.
  constexpr explicit product_shape(const conv_spec& spec, index_t chunk_words = 0)
      : inputs(spec.src_shape().c / spec.geometry.groups),
        outputs(spec.dst_shape().c / spec.geometry.groups),
        padded_inputs(chunk_words == 0 ? inputs
                                       : round_up(inputs, turn_words<Products> * Products::depth)),
        chunk(chunk_words == 0 ? inputs : chunk_words * Products::depth),
        depth(divide_up(padded_inputs * spec.geometry.taps(), Products::depth)),
        panels(outputs, chunk_words == 0 ? widest_panel<Products> : widest_window_panel<Products>) {
  }

  [[nodiscard]] constexpr index_t chunk_from(index_t channel) const {
    return lesser(chunk, padded_inputs - channel);
  }

  // A panel holds its vectors for the first word of inputs, then for the second, and so on.
  [[nodiscard]] constexpr checked offset(index_t group, index_t vector) const {
    return (checked(group) * panels.vectors + vector) * depth * vector_bytes;
  }

  // A block's inputs stay in the second cache while every panel passes over them. Staged inputs
  // that few panels read stay in the first.
  [[nodiscard]] constexpr index_t block_pixels(bool staged = false) const {
    constexpr index_t whole_tiles = 24;
    const index_t block_bytes = staged && panels.count <= 2 ? near_block_bytes : far_block_bytes;
    // Each block reads all the weights, so many panels need more pixels to repay that.
    const index_t least = panels.count > 2 ? 3 : 1;
    return bounded(block_bytes / 4 / depth / whole_tiles, least, 16) * whole_tiles;
  }
};

// Gives what the weights add to a sum of real zeros.
template <class Products, class Weight>
std::uint32_t pack_output(const conv_spec& spec, const product_shape<Products>& size,
                          const plain_weights& given, index_t group, index_t output,
                          strided packed) {
  const conv_geometry& g = spec.geometry;
  const bool transposed = spec.role == conv_role::backward_data;
  std::uint32_t from_zeros = 0;
  index_t term = 0;
  for (index_t first = 0; first < size.inputs; first += size.chunk) {
    for (index_t tap = 0; tap < g.taps(); ++tap, term += size.chunk_from(first)) {
      const index_t source = g.flip ? g.taps() - 1 - tap : tap;
      const index_t y = source / g.window.w;
      const index_t x = source % g.window.w;
      for (index_t i = first; i < lesser(first + size.chunk, size.inputs); ++i) {
        const index_t place = transposed ? given.position((group * size.inputs) + i, output, y, x)
                                         : given.position((group * size.outputs) + output, i, y, x);
        const index_t at = term + i - first;
        from_zeros += pack_weight<Products::depth>(
            spec, static_cast<const Weight*>(given.filter)[place],
            *reinterpret_cast<std::uint32_t*>(packed.data + (at / Products::depth * packed.step)),
            at % Products::depth);
      }
    }
  }
  return from_zeros;
}

template <class Src, class Weights, class Dst, class Products, int ChunkWords = 0>
void pack_panels(const conv_spec& spec, const plain_weights& given, std::byte* table,
                 std::byte* filter) {
  pack_table<Src, Dst>(spec, given, table);
  const product_shape<Products> size(spec, ChunkWords);
  std::uint32_t* const starts = channel_table(spec, table).starts();
  for (index_t g = 0; g < spec.geometry.groups; ++g) {
    for (index_t p = 0; p < size.panels.count; ++p) {
      const interval panel = size.panels[p];
      strided packed{filter + size.offset(g, panel.first).value(), panel.size() * vector_bytes};
      for (index_t o = panel.first * lanes; o < lesser(panel.last * lanes, size.outputs); ++o) {
        starts[(g * size.outputs) + o] -=
            pack_output<Products, storage_t<Weights>>(spec, size, given, g, o, packed);
        packed.data += 4;
      }
    }
  }
}
