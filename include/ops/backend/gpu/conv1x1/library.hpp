// The conv1x1 problems that are plain matrix products, handed to a library. Each function gives
// false if it has left the output to our own kernels.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>

#include <ops/backend/gpu/conv/slices.hpp>
#include <ops/backend/gpu/conv1x1/forward.hpp>
#include <ops/backend/gpu/library.hpp>
#include <ops/backend/gpu/long_sums.hpp>

namespace opkiln::detail::OPKILN_GPU {

constexpr bool is_plain_product(const conv_geometry& g) {
  return g.groups == 1 && g.window == 1 && g.stride == 1 && g.pad == padding{} &&
         g.input.h == g.output.h && g.input.w == g.output.w;
}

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
template <class Epilogue>
struct finish_in_place {
  finisher<float, float, Epilogue> finish;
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

template <class Epilogue>
status start_finishing(const conv_call& call) {
  const shape& size = call.dst.size;
  const bool last = call.dst.channels_last;
  const index_t length = last ? size.c : size.w;
  const finish_in_place<Epilogue> job{finisher<float, float, Epilogue>(call),
                                      last ? along::channels : along::pixels, length,
                                      divide_up(length, 4), last ? size.w : size.c};
  return launch_items(job, size.n * job.lines.size() * job.quads.size(), call.workers.stream);
}

template <class Library, class Src, class Epilogue>
result<bool> conv1x1_by_library(const conv_call& call) {
  const conv_spec& spec = *call.spec;
  const auto src = as_matrix(call.src);
  const auto dst = as_matrix(call.dst);
  if (!src || !dst || call.src.size.c > longest_plain_sum) return false;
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
  const result<bool> queued = matrix_library<Library>::multiply(
      product, {call.workers.shared, library_scratch}, call.workers);
  if constexpr (std::is_same_v<Src, float>) {
    if (queued && *queued && !fuses) {
      if (auto finished = start_finishing<Epilogue>(call); !finished) return finished;
    }
  }
  return queued;
}

// In NHWC all pixels are one depth. The library promises no order for a sum, so a long one goes to
// it as a batch of slices. Its scratch lies behind their sums.
template <class Library, class Src, class Dst>
result<bool> filter_gradient_by_library(const filter_gradient_call& call, index_t most_slices) {
  const conv_spec& spec = *call.spec;
  const auto src = as_matrix(call.src);
  auto gradient = as_matrix(call.dst_gradient);
  if (!src || !gradient || !images_adjoin(call.src) || !images_adjoin(call.dst_gradient))
    return false;
  gradient->transposed = true;
  const filter_shape& size = spec.filter;
  const index_t pixels = call.src.size.n * call.src.size.w;
  const std::span<std::byte> scratch{
      call.workers.shared + bytes_of_slices(size, most_slices).value(), library_scratch};
  library_product product{
      spec.key.types.src, spec.key.types.dst,        size.inputs, size.outputs, pixels, 1, *src,
      *gradient,          {call.filter, size.inputs}};
  if (pixels <= longest_plain_sum) {
    // The result is inputs by outputs, as in oihw.
    if (call.format != filter_format::oihw) return false;
    return matrix_library<Library>::multiply(product, scratch, call.workers);
  }

  const index_t slices = divide_up(pixels, longest_plain_sum);
  if (slices > most_slices) return false;
  const index_t elements = size.inputs * size.outputs;
  const auto sum_slices = [&](index_t first, index_t count, index_t depth) {
    const auto slices_of = [&](const library_matrix& whole) {
      const index_t step = longest_plain_sum * whole.column_step;
      return library_matrix{static_cast<const Src*>(whole.data) + (first * step), whole.column_step,
                            step, whole.transposed};
    };
    product.result_type = f32{};
    product.depth = depth;
    product.batch = count;
    product.a = slices_of(*src);
    product.b = slices_of(*gradient);
    product.result = {reinterpret_cast<float*>(call.workers.shared) + (first * elements),
                      size.inputs, elements};
    return matrix_library<Library>::multiply(product, scratch, call.workers);
  };
  const index_t last = slices - 1;
  result<bool> queued = sum_slices(0, last, longest_plain_sum);
  if (queued && *queued) queued = sum_slices(last, 1, pixels - (last * longest_plain_sum));
  if (!queued || !*queued) return queued;
  if (auto added = finish_slices<Dst>(call.workers, slices, size, call.filter, call.position);
      !added)
    return added;
  return true;
}

}  // namespace opkiln::detail::OPKILN_GPU
