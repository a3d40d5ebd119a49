// The gradient of a 1x1 filter as a product of outputs by inputs, summed over slices of the pixels.
#pragma once

#include <ops/backend/gpu/conv/slices.hpp>
#include <ops/backend/gpu/conv1x1/pixels.hpp>

namespace opkiln::detail::OPKILN_GPU {

// From the shape alone, because the workspace depends on it.
inline index_t conv1x1_slices(const conv_geometry& g) {
  constexpr index_t enough_warps = 2048;
  constexpr index_t least_pixels = 512;
  const auto warps = [&]<class Tile>(Tile) {
    return divide_up(g.group_outputs(), Tile::rows) * divide_up(g.group_inputs(), Tile::columns) *
           g.groups * (Tile::threads / 32);
  };
  const index_t each = suits_wide_tile(g.group_outputs(), g.group_inputs()) ? warps(wide_tile{})
                                                                            : warps(narrow_tile{});
  return bounded(g.output.n * g.output.h * g.output.w / least_pixels, 1,
                 divide_up(enough_warps, each));
}

// An entry is one group of one slice.
template <class Src>
struct conv1x1_filter_product {
  using element = Src;
  struct entry {
    index_t index;
    index_t group;
    index_t first_depth;
    index_t last_depth;
    index_t stored_columns;
  };

  device_tensor<const Src> src;
  device_tensor<const Src> gradient;
  pixel_axis pixels;
  float* partial;
  index_t rows;
  index_t columns;
  index_t entries;
  divider groups;
  index_t depth;
  index_t slice_depth;
  factor<Src> a;
  factor<Src> b;
  result_order order{};

  conv1x1_filter_product(const filter_gradient_call& call, const pixel_axis& walked, index_t slices)
      : src(call.src),
        gradient(call.dst_gradient),
        pixels(walked),
        partial(reinterpret_cast<float*>(call.workers.shared)),
        rows(call.spec->geometry.group_outputs()),
        columns(call.spec->geometry.group_inputs()),
        entries(slices * call.spec->geometry.groups),
        groups(call.spec->geometry.groups),
        depth(walked.size(call.src.size.n)),
        slice_depth(round_up(divide_up(depth, slices), product_lines * per_word<Src>)),
        a(call.dst_gradient.data,
          {aligned_pixels(call.dst_gradient, 16),
           aligned_group_channels(call.dst_gradient, rows, 4), is_interleaved(call.dst_gradient)}),
        b(call.src.data, {walked.aligned_inputs(call.src, 16),
                          aligned_group_channels(call.src, columns, 4), is_interleaved(call.src)}) {
  }

  [[nodiscard]] index_t longest_sum() const { return slice_depth; }
  [[nodiscard]] OPKILN_DEVICE entry entry_at(index_t index) const {
    index_t slice = index;
    const index_t group = groups.take(slice);
    const index_t first = lesser(slice * slice_depth, depth);
    return {index, group, first, lesser(first + slice_depth, depth), columns};
  }
  [[nodiscard]] OPKILN_DEVICE index_t a_row(const entry& own, index_t output) const {
    return gradient.channel_offset((own.group * rows) + output);
  }
  [[nodiscard]] OPKILN_DEVICE index_t a_depth(const entry& /*own*/, index_t pixel) const {
    return pixels.output_offset(gradient, pixel);
  }
  [[nodiscard]] OPKILN_DEVICE index_t b_row(const entry& own, index_t input) const {
    return src.channel_offset((own.group * columns) + input);
  }
  [[nodiscard]] OPKILN_DEVICE index_t b_depth(const entry& /*own*/, index_t pixel) const {
    return pixels.input_offset(src, pixel);
  }
  [[nodiscard]] OPKILN_DEVICE index_t result_row(const entry& own, index_t output) const {
    return ((own.index * rows) + output) * columns;
  }
  OPKILN_DEVICE void store(const entry& /*own*/, const result_strand<float>& strand) const {
    store_plainly(strand, partial);
  }
};

}  // namespace opkiln::detail::OPKILN_GPU
