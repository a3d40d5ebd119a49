// The packed filter of the convolutions that are products.
#pragma once

#include <cstddef>

#include <ops/backend/gpu/conv/geometry.hpp>
#include <ops/backend/gpu/conv/table.hpp>
#include <ops/backend/gpu/vector.hpp>

namespace opkiln::detail::OPKILN_GPU {

// One row for each output: its parts, each padded with zeros to 16 bytes. A part has the input
// channels of one tap after those of another.
template <class Src>
struct filter_rows {
  index_t part_length;
  index_t length;

  constexpr explicit filter_rows(const conv_spec& spec, index_t taps = 1)
      : part_length(round_up(group_inputs_of(spec) * taps, per_vector<Src>)),
        length(part_length * weight_parts(spec)) {}

  [[nodiscard]] constexpr checked bytes(const conv_spec& spec) const {
    return checked(spec.dst_shape().c) * length * sizeof(Src);
  }
  [[nodiscard]] OPKILN_DEVICE index_t within_part(index_t depth) const {
    while (is_code<Src> && depth >= part_length) depth -= part_length;
    return depth;
  }
};

// An item is an element. A data gradient's filter is transposed within each group.
template <class Src>
struct pack_filter_rows {
  plain_filter<Src> plain;
  Src* packed;
  divider part_length;
  divider parts;
  divider group_outputs;
  divider group_inputs;
  divider taps_across;
  tap_grid taps;
  bool transposes;

  OPKILN_DEVICE void run(index_t item) const {
    index_t output = item;
    index_t tap = part_length.take(output);
    const index_t part = parts.take(output);
    const index_t input = group_inputs.take(tap);
    const index_t x = taps.across.at(taps_across.take(tap));
    const index_t y = taps.down.at(tap);
    if (tap >= taps.down.count) {
      packed[item] = {};
    } else if constexpr (is_code<Src>) {
      packed[item] = part_of_weight(plain(output, input, y, x), part);
    } else {
      index_t group = output;
      const index_t within = group_outputs.take(group);
      packed[item] = transposes ? plain((group * group_inputs.size()) + input, within, y, x)
                                : plain(output, input, y, x);
    }
  }
};

template <class Src, class Dst>
status pack_rows(const conv_spec& spec, const plain_weights& given, const tap_grid& taps,
                 std::byte* table, std::byte* packed, stream_ref stream) {
  if (auto done = pack_table<Src, Dst>(spec, given, taps, table, stream); !done) return done;
  const filter_rows<Src> rows(spec, taps.size());
  if (rows.length == 0) return {};
  const pack_filter_rows<Src> job{{spec, given},
                                  reinterpret_cast<Src*>(packed),
                                  rows.part_length,
                                  weight_parts(spec),
                                  group_outputs_of(spec),
                                  group_inputs_of(spec),
                                  taps.across.count,
                                  taps,
                                  spec.role == conv_role::backward_data};
  return launch_items(job, spec.dst_shape().c * rows.length, stream);
}

template <class Src, class Dst>
status pack_whole_rows(const conv_spec& spec, const plain_weights& given, std::byte* table,
                       std::byte* packed, stream_ref stream) {
  return pack_rows<Src, Dst>(spec, given, all_taps(spec.geometry), table, packed, stream);
}

}  // namespace opkiln::detail::OPKILN_GPU
