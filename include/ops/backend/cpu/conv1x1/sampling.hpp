// Reducing a conv1x1's stride and padding to views of its tensors.
#pragma once

#include <ops/detail/conv/spec.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

// The outputs that read the input, not the padding.
struct sampled_area {
  interval rows;
  interval columns;

  constexpr explicit sampled_area(const conv_geometry& g)
      : rows(steps_inside(-g.pad.top, g.stride.h, g.output.h, g.input.h)),
        columns(steps_inside(-g.pad.left, g.stride.w, g.output.w, g.input.w)) {}

  [[nodiscard]] constexpr bool is_empty() const { return rows.size() == 0 || columns.size() == 0; }

  [[nodiscard]] constexpr tensor of_output(const tensor& output) const {
    return cut(output, 1, {});
  }
  // The pixels that those outputs read.
  [[nodiscard]] constexpr tensor of_input(const tensor& input, const conv_geometry& g) const {
    return cut(input, g.stride, g.pad);
  }

 private:
  [[nodiscard, gnu::noinline]] constexpr tensor cut(tensor whole, size2 stride,
                                                    const padding& pad) const {
    if (!is_empty() && whole.data != nullptr) {
      whole.data += whole.bits / 8 *
                    whole.offset(0, 0, (rows.first * stride.h) - pad.top,
                                 (columns.first * stride.w) - pad.left);
    }
    whole.size.h = rows.size();
    whole.size.w = columns.size();
    if (whole.size.w > 1) whole.step.pixel *= stride.w;
    whole.step.row = whole.size.h > 1 ? whole.step.row * stride.h : whole.size.w * whole.step.pixel;
    return whole;
  }
};

// Without a window an image's shape does not matter. Where it can, this makes each image one row,
// and the batch one image, so that small images fill tiles too.
[[gnu::noinline]] constexpr void flatten_images(std::initializer_list<tensor*> all) {
  for (const tensor* each : all) {
    if (!each->rows_adjoin()) return;
  }
  for (tensor* each : all) {
    each->join_rows();
    if (each->size.n < 2) continue;
    each->step.row = each->step.batch;
    each->size.h = each->size.n;
    each->size.n = 1;
  }
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
