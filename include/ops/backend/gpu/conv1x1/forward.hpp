// conv1x1 and its data gradient as a product of pixels by outputs, and the filter that it reads.
#pragma once

#include <cstddef>

#include <ops/backend/gpu/conv1x1/pixels.hpp>

namespace opkiln::detail::OPKILN_GPU {

// The packed filter has one row for each output: its parts, each padded with zeros to 16 bytes.
template <class Src>
struct filter_rows {
  index_t part_length;
  index_t length;

  explicit filter_rows(const conv_spec& spec)
      : part_length(round_up(window_geometry(spec).group_inputs, 4 * per_word<Src>)),
        length(part_length * weight_parts(spec)) {}
};

// An item is an element. A data gradient's filter is transposed within each group.
template <class Src>
struct pack_filter_rows {
  plain_filter<Src> plain;
  Src* packed;
  divider part_length;
  divider parts;
  divider group_outputs;
  index_t group_inputs;
  bool transposes;

  OPKILN_DEVICE void run(index_t item) const {
    index_t output = item;
    const index_t input = part_length.take(output);
    const index_t part = parts.take(output);
    if (input >= group_inputs) {
      packed[item] = {};
    } else if constexpr (is_code<Src>) {
      packed[item] = part_of_weight(plain(output, input, 0, 0), part);
    } else {
      index_t group = output;
      const index_t within = group_outputs.take(group);
      packed[item] = transposes ? plain((group * group_inputs) + input, within, 0, 0)
                                : plain(output, input, 0, 0);
    }
  }
};

template <class Src, class Dst>
status pack_conv1x1(const conv_spec& spec, const plain_weights& given, std::byte* table,
                    std::byte* packed, stream_ref stream) {
  if (auto done = pack_table<Src, Dst>(spec, given, table, stream); !done) return done;
  const window_geometry g(spec);
  const filter_rows<Src> rows(spec);
  const pack_filter_rows<Src> job{{spec, given},
                                  reinterpret_cast<Src*>(packed),
                                  rows.part_length,
                                  weight_parts(spec),
                                  g.group_outputs,
                                  g.group_inputs,
                                  spec.role == conv_role::backward_data};
  return launch_items(job, spec.dst_shape().c * rows.length, stream);
}

// An entry is a group.
template <class Src, class Dst>
struct conv1x1_product {
  using element = Src;
  struct entry {
    index_t group;
    index_t first_depth;
    index_t last_depth;
    index_t stored_columns;
  };

  device_tensor<const Src> src;
  pixel_axis pixels;
  product_outputs<Src, Dst> outputs;
  filter_rows<Src> filter;
  factor<Src> a;
  factor<Src> b;
  index_t group_inputs;
  index_t rows;
  index_t columns;
  index_t entries;
  result_order order;

  conv1x1_product(const conv_call& call, const pixel_axis& walked)
      : src(call.src),
        pixels(walked),
        outputs(call, true),
        filter(*call.spec),
        a(call.src.data, runs_of(call, walked), input_codes(*call.spec)),
        b(call.filter, {.depth = 4 * per_word<Src>}),
        group_inputs(call.src.size.c / call.spec->geometry.groups),
        rows(walked.size(call.dst.size.n)),
        columns(outputs.group_channels),
        entries(call.spec->geometry.groups),
        order(outputs.order) {}

  [[nodiscard]] index_t longest_sum() const { return filter.length; }
  [[nodiscard]] OPKILN_DEVICE entry entry_at(index_t group) const {
    return {group, 0, filter.length, outputs.stored_columns(group)};
  }
  [[nodiscard]] OPKILN_DEVICE index_t a_row(const entry& /*own*/, index_t pixel) const {
    return pixels.input_offset(src, pixel);
  }
  [[nodiscard]] OPKILN_DEVICE index_t a_depth(const entry& own, index_t input) const {
    while (is_code<Src> && input >= filter.part_length) input -= filter.part_length;
    return input < group_inputs ? src.channel_offset((own.group * group_inputs) + input) : absent;
  }
  [[nodiscard]] OPKILN_DEVICE index_t b_row(const entry& own, index_t output) const {
    return ((own.group * columns) + output) * filter.length;
  }
  [[nodiscard]] OPKILN_DEVICE static index_t b_depth(const entry& /*own*/, index_t input) {
    return input;
  }
  [[nodiscard]] OPKILN_DEVICE index_t result_row(const entry& /*own*/, index_t pixel) const {
    return pixels.output_offset(outputs.finish.dst, pixel);
  }
  OPKILN_DEVICE void store(const entry& own, const result_strand<sum_of<Src>>& done) const {
    outputs.store(own.group, done, [&](index_t pixel) { return pixels.locate(pixel); });
  }

 private:
  static factor_runs runs_of(const conv_call& call, const pixel_axis& walked) {
    const tensor& in = call.src;
    factor_runs runs{aligned_group_channels(in, in.size.c / call.spec->geometry.groups, 16),
                     walked.aligned_inputs(in, 4), !in.channels_last};
    runs.word_quads =
        is_code<Src> && runs.depth == 4 && in.step.pixel == 4 && walked.across.is_one_to_one() &&
        common_power_of_two({16, phase_of(in.data), in.size.w * 4, in.step.batch, in.step.row,
                             in.channels_last ? 0 : in.step.plane}) == 16;
    return runs;
  }
};

}  // namespace opkiln::detail::OPKILN_GPU
