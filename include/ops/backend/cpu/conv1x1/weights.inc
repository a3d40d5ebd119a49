// A conv1x1 as a matrix product per group, and its weights packed as panels.

// A data gradient is the same product with the filter transposed.
template <class Products>
struct product_shape {
  index_t inputs;  // Channels of one group.
  index_t outputs;
  index_t depth;  // 32-bit words of inputs in a sum.
  panel_split panels;

  explicit product_shape(const conv_spec& spec)
      : inputs(spec.src_shape().c / spec.geometry.groups),
        outputs(spec.dst_shape().c / spec.geometry.groups),
        depth(divide_up(inputs, Products::depth)),
        panels(outputs, widest_panel<Products>) {}

  // A panel holds its vectors for the first word of inputs, then for the second, and so on.
  [[nodiscard]] checked offset(index_t group, index_t vector) const {
    return (checked(group) * panels.vectors + vector) * depth * vector_bytes;
  }
};

template <class Src, class Weights, class Dst, class Products>
void pack_conv1x1(const conv_spec& spec, const plain_weights& given, std::byte* table,
                  std::byte* filter) {
  pack_table<Src, Dst>(spec, given, table);
  const product_shape<Products> size(spec);
  const bool transposed = spec.role == conv_role::backward_data;
  const auto* const plain = static_cast<const storage_t<Weights>*>(given.filter);
  std::uint32_t* const starts = channel_table(spec, table).starts();
  for (index_t g = 0; g < spec.geometry.groups; ++g) {
    for (index_t p = 0; p < size.panels.count; ++p) {
      const interval panel = size.panels[p];
      auto* const packed =
          reinterpret_cast<std::uint32_t*>(filter + size.offset(g, panel.first).value());
      const index_t first = panel.first * lanes;
      for (index_t o = first; o < lesser(panel.last * lanes, size.outputs); ++o) {
        std::uint32_t from_zeros = 0;
        for (index_t i = 0; i < size.inputs; ++i) {
          const index_t place = transposed ? given.position((g * size.inputs) + i, o, 0, 0)
                                           : given.position((g * size.outputs) + o, i, 0, 0);
          from_zeros += pack_weight<Products::depth>(
              spec, plain[place], packed[(i / Products::depth * panel.size() * lanes) + o - first],
              i % Products::depth);
        }
        starts[(g * size.outputs) + o] -= from_zeros;
      }
    }
  }
}
