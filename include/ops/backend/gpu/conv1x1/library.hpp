// The conv1x1 problems that are plain matrix products, handed to a library. Each function gives
// false if it has queued nothing.
#pragma once

#include <optional>
#include <type_traits>
#include <utility>

#include <ops/backend/gpu/conv1x1/forward.hpp>
#include <ops/backend/gpu/library.hpp>

namespace opkiln::detail::OPKILN_GPU {

// One image: channels by pixels in NHWC, and pixels by channels in NCHW. Needs joined rows.
inline std::optional<library_matrix> as_matrix(const tensor& viewed) {
  if (viewed.size.h != 1 || viewed.size.c == 1) return {};
  if (viewed.channels_last) return {{viewed.data, viewed.step.pixel, viewed.step.batch}};
  if (viewed.step.pixel != 1) return {};
  return {{viewed.data, viewed.step.plane, viewed.step.batch}};
}

// NHWC images that follow each other are one matrix.
inline bool images_adjoin(const tensor& viewed) {
  return viewed.size.n <= 1 || viewed.step.batch == viewed.size.w * viewed.step.pixel;
}

// Applies the epilogue to sums that are already in the output. An item is a quad.
struct finish_in_place {
  finisher<float, float> finish;
  along way;
  index_t length;
  divider quads;
  divider lines;

  OPKILN_DEVICE void run(index_t item) const {
    const index_t first = 4 * quads.take(item);
    const index_t line = lines.take(item);
    const place at =
        way == along::channels ? place{item, first, 0, line} : place{item, line, 0, first};
    const int count = lanes_left(length - first);
    finish.store(finish.dst.load(at, way, count), at, way, count);
  }
};

// A template, so that only a build that uses a library has this kernel.
template <class Job = finish_in_place>
status start_finishing(const conv_call& call) {
  const shape& size = call.dst.size;
  const bool last = call.dst.channels_last;
  const index_t length = last ? size.c : size.w;
  const Job job{finisher<float, float>(call), last ? along::channels : along::pixels, length,
                divide_up(length, 4), last ? size.w : size.c};
  return launch_items(job, size.n * job.lines.size() * job.quads.size(), call.crew.stream);
}

template <class Library, class Src>
result<bool> conv1x1_by_library(const conv_call& call) {
  const conv_spec& spec = *call.spec;
  const auto src = as_matrix(call.src);
  const auto dst = as_matrix(call.dst);
  if (!src || !dst) return false;
  const bool channels_last = call.dst.channels_last;
  const bool has_residual = call.residual.data != nullptr;
  const auto residual = has_residual ? as_matrix(call.residual) : library_matrix{};
  // The library's bias runs along its rows, and its ReLU makes no promise about NaN.
  const bool fuses = spec.activation.function == activation::kind::identity && residual &&
                     call.full_bias.data == nullptr && (channels_last || !call.may_have_bias);
  // A second pass over the output pays only after a long or a much faster product. Halves would be
  // rounded twice.
  const bool worth_two_passes = std::is_same_v<Src, float> &&
                                (std::is_same_v<Library, cublas_tf32> || call.src.size.c >= 512);
  if (!fuses && !worth_two_passes) return false;

  const shape& size = call.dst.size;
  const library_matrix filter{call.filter, filter_rows<Src>(spec).length, 0, channels_last};
  library_product product{spec.key.types.src,
                          spec.key.types.dst,
                          size.w,
                          size.c,
                          call.src.size.c,
                          size.n,
                          *src,
                          filter,
                          *dst};
  if (fuses) product.addend = *residual;
  if (channels_last) {
    std::swap(product.rows, product.columns);
    std::swap(product.a, product.b);
    if (fuses && call.may_have_bias) product.bias = channel_table<Src, Src>(spec, call.table).bias;
    if (images_adjoin(call.src) && images_adjoin(call.dst) && images_adjoin(call.residual)) {
      product.columns *= std::exchange(product.batch, 1);
    }
  }
  const result<bool> queued =
      matrix_library<Library>::multiply(product, {call.crew.shared, library_scratch}, call.crew);
  if constexpr (std::is_same_v<Src, float>) {
    if (queued && *queued && !fuses) {
      if (auto finished = start_finishing(call); !finished) return finished;
    }
  }
  return queued;
}

// In NHWC all pixels are one depth. The filter must be inputs by outputs, as in oihw.
template <class Library>
result<bool> filter_gradient_by_library(const filter_gradient_call& call) {
  const conv_spec& spec = *call.spec;
  const auto src = as_matrix(call.src);
  auto gradient = as_matrix(call.dst_gradient);
  const filter_shape& size = spec.filter;
  if (!src || !gradient || !images_adjoin(call.src) || !images_adjoin(call.dst_gradient) ||
      call.format != filter_format::oihw) {
    return false;
  }
  gradient->transposed = true;
  return matrix_library<Library>::multiply({spec.key.types.src,
                                            spec.key.types.dst,
                                            size.inputs,
                                            size.outputs,
                                            call.src.size.n * call.src.size.w,
                                            1,
                                            *src,
                                            *gradient,
                                            {call.filter, size.inputs}},
                                           {call.crew.shared, long_product_scratch}, call.crew);
}

}  // namespace opkiln::detail::OPKILN_GPU
