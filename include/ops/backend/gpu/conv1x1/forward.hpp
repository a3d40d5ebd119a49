// conv1x1 and its data gradient as a product of pixels by outputs.
#pragma once

#include <ops/backend/gpu/conv1x1/pixels.hpp>
#include <ops/backend/gpu/product/filter_rows.hpp>

namespace opkiln::detail::OPKILN_GPU {

// An entry is a group.
template <class Src, class Dst, class Epilogue>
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
  product_outputs<Src, Dst, Epilogue> outputs;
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
        filter(*call.spec, index_t{walked.down.taps} * walked.across.taps),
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
    input = filter.within_part(input);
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
