// The pixels of a convolution, as one axis of a product.
#pragma once

#include <initializer_list>

#include <ops/backend/gpu/conv/geometry.hpp>
#include <ops/backend/gpu/product/outputs.hpp>

namespace opkiln::detail::OPKILN_GPU {

// Counts the outputs of all images.
struct pixel_axis {
  window_axis down;
  window_axis across;
  divider height;
  divider width;

  // Where it can, it makes one long row of each image of the tensors, so that quads seldom end.
  pixel_axis(const window_geometry& g, std::initializer_list<tensor*> tensors)
      : down(g.down), across(g.across) {
    bool joins = is_one_to_one() && tensors.size() > 0;
    for (const tensor* each : tensors) joins = joins && each->rows_adjoin();
    if (joins) {
      for (tensor* each : tensors) each->join_rows();
      across.inputs = across.outputs *= down.outputs;
      down.inputs = down.outputs = 1;
    }
    height = down.outputs;
    width = across.outputs;
  }

  [[nodiscard]] bool is_one_to_one() const {
    return down.is_one_to_one() && across.is_one_to_one();
  }
  [[nodiscard]] index_t size(index_t batch) const { return batch * down.outputs * across.outputs; }

  // How many of the input's pixels, up to `most`, are adjacent and aligned.
  [[nodiscard]] index_t aligned_inputs(const tensor& src, index_t most) const {
    return across.is_one_to_one() ? aligned_pixels(src, most) : 1;
  }

  [[nodiscard]] OPKILN_DEVICE place locate(index_t pixel) const {
    const index_t x = width.take(pixel);
    const index_t y = height.take(pixel);
    return {pixel, 0, y, x};
  }

  template <class Element>
  [[nodiscard]] OPKILN_DEVICE index_t output_offset(const device_tensor<Element>& dst,
                                                    index_t pixel) const {
    const place at = locate(pixel);
    return dst.pixel_offset(at.n, at.y, at.x);
  }
  template <class Element>
  [[nodiscard]] OPKILN_DEVICE index_t input_offset(const device_tensor<Element>& src,
                                                   index_t pixel) const {
    const place at = locate(pixel);
    index_t y = 0;
    index_t x = 0;
    return down.reads(at.y, 0, y) && across.reads(at.x, 0, x) ? src.pixel_offset(at.n, y, x)
                                                              : absent;
  }
};

}  // namespace opkiln::detail::OPKILN_GPU
