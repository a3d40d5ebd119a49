// A convolution as a matrix product per group, and its weights packed as panels.
#pragma once

#include <cstddef>
#include <cstdint>

#include <ops/backend/cpu/conv/panels.hpp>
#include <ops/backend/cpu/conv/table.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

// conv2d stages channels in chunks of a cache line. Groups with fewer channels, such as an image's
// three, have their windows unfolded.
inline constexpr int chunk_words = 16;
template <class Config>
inline constexpr index_t fewest_chunked_channels = Config::key.types.src.is_float() ? 8 : 16;

// A data gradient is the same product with the filter transposed. A sum goes through the channels
// in chunks, and within a chunk tap by tap.
template <product_form Form>
struct product_shape {
  index_t inputs;  // Channels of one group.
  index_t outputs;
  index_t padded_inputs;
  index_t chunk;
  index_t depth;  // 32-bit words of inputs in a sum.
  panel_split panels;

  // Without `words_in_chunk`, all channels are one chunk and nothing is padded.
  constexpr explicit product_shape(const conv_spec& spec, index_t words_in_chunk = 0)
      : inputs(spec.src_shape().c / spec.geometry.groups),
        outputs(spec.dst_shape().c / spec.geometry.groups),
        padded_inputs(words_in_chunk == 0 ? inputs
                                          : round_up(inputs, Form.turn_words() * Form.depth)),
        chunk(words_in_chunk == 0 ? inputs : words_in_chunk * Form.depth),
        depth(divide_up(padded_inputs * spec.geometry.taps(), Form.depth)),
        panels(outputs, Form.lanes, Form.widest_panel(words_in_chunk != 0)) {}

  [[nodiscard]] constexpr index_t chunk_from(index_t channel) const {
    return lesser(chunk, padded_inputs - channel);
  }

  // A panel holds its vectors for the first word of inputs, then for the second, and so on.
  [[nodiscard]] constexpr checked offset(index_t group, index_t vector) const {
    return (checked(group) * panels.vectors + vector) * depth * Form.vector_bytes();
  }
};

// What the kernel's type settles, so that its packer has only the loops that it needs.
struct panel_order {
  int chunk_words;
  bool has_taps;
  bool is_transposed;
};

// Gives what the weights add to a sum of real zeros. `Given` is `plain_weights`, or adds a
// `place_of(tap)` to it if the spec has only some of the filter's taps.
template <product_form Form, panel_order Order, class Weight, class Given>
[[gnu::hot, gnu::noinline]] std::uint32_t pack_output(const conv_spec& spec,
                                                      const product_shape<Form>& size,
                                                      const Given& given, index_t group,
                                                      index_t output, std::byte* packed,
                                                      index_t step) {
  const index_t taps = Order.has_taps ? spec.geometry.taps() : 1;
  std::uint32_t from_zeros = 0;
  index_t term = 0;
  index_t first = 0;
  do {
    const index_t last =
        Order.chunk_words == 0 ? size.inputs : lesser(first + size.chunk, size.inputs);
    for (index_t tap = 0; tap < taps; ++tap, term += size.chunk_from(first)) {
      // In every format a window's rows follow each other.
      index_t x = spec.geometry.flip ? taps - 1 - tap : tap;
      if constexpr (requires { given.place_of(tap); }) x = given.place_of(tap);
      for (index_t i = first; i < last; ++i) {
        const index_t place = Order.is_transposed
                                  ? given.position((group * size.inputs) + i, output, 0, x)
                                  : given.position((group * size.outputs) + output, i, 0, x);
        const index_t at = term + i - first;
        from_zeros += pack_weight<Form.depth>(
            spec, static_cast<const Weight*>(given.filter)[place],
            *reinterpret_cast<std::uint32_t*>(packed + (at / Form.depth * step)), at % Form.depth);
      }
    }
    first = last;
  } while (Order.chunk_words != 0 && first < size.inputs);
  return from_zeros;
}

template <class Src, class Weights, class Dst, product_form Form, panel_order Order, class Given>
[[gnu::cold]] void pack_panels(const conv_spec& spec, const Given& given, std::byte* table,
                               std::byte* filter) {
  pack_table<Src, Dst>(spec, given, table);
  const product_shape<Form> size(spec, Order.chunk_words);
  std::uint32_t* const starts = channel_table(spec, table).starts();
  for (index_t g = 0; g < spec.geometry.groups; ++g) {
    for (index_t p = 0; p < size.panels.count; ++p) {
      const interval panel = size.panels[p];
      const index_t step = panel.size() * Form.vector_bytes();
      const index_t first = panel.first * Form.lanes;
      for (index_t o = first; o < lesser(panel.last * Form.lanes, size.outputs); ++o) {
        starts[(g * size.outputs) + o] -= pack_output<Form, Order, storage_t<Weights>>(
            spec, size, given, g, o, filter + (4 * (o - first)), step);
      }
      filter += step * size.depth;
    }
  }
}

template <class Operator>
concept pointwise_operator = requires { Operator::is_pointwise; };

template <product_form Form, class Config, bool IsChunked = false>
constexpr void describe_panels(conv_spec& spec) {
  using operation = typename Config::operation;
  constexpr panel_order order{IsChunked ? chunk_words : 0, !pointwise_operator<operation>,
                              operation::role == conv_role::backward_data};
  spec.table_bytes = channel_table::bytes(spec);
  spec.filter_bytes = product_shape<Form>(spec, order.chunk_words).offset(spec.geometry.groups, 0);
  spec.multiplies_signed_codes = Form.takes_signed_codes;
  spec.pack = &pack_panels<typename Config::src, typename Config::weights, typename Config::dst,
                           Form, order, plain_weights>;
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
