// The choice between our own product and a library's.
#pragma once

#include <type_traits>

#include <ops/backend/gpu/conv1x1/filter_gradient.hpp>
#include <ops/backend/gpu/conv1x1/forward.hpp>
#include <ops/backend/gpu/conv1x1/library.hpp>
#include <ops/backend/gpu/conv2d/library.hpp>
#include <ops/backend/gpu/conv2d/windows.hpp>
#include <ops/conv1x1.hpp>

namespace opkiln::detail::OPKILN_GPU {

// Of a convolution whose outputs all have the same taps.
template <template <class, class, class> class Tiled, class Src, class Dst, class Epilogue,
          class Library, unsigned Kernels>
status run_product(const conv_call& given) {
  conv_call call = given;
  const pixel_axis pixels(window_geometry(*call.spec),
                          {&call.src, &call.dst, &call.full_bias, &call.residual});
  if constexpr (!std::is_void_v<Library>) {
    if (call.workers.cublas != nullptr) {
      const result<bool> queued = is_plain_product(call.spec->geometry)
                                      ? conv1x1_by_library<Library, Src, Epilogue>(call)
                                      : windows_by_library<Library, Src, Epilogue>(call, pixels);
      if (!queued || *queued) return queued.error();
    }
  }
  return start_convolution<Tiled, Src, Dst, Epilogue, Kernels>(call, pixels);
}

template <class Src, class Dst, class Library>
status run_conv1x1_filter_gradient(const filter_gradient_call& given) {
  filter_gradient_call call = given;
  const conv_spec& spec = *call.spec;
  const pixel_axis pixels(window_geometry(spec), {&call.src, &call.dst_gradient});
  const index_t slices = conv1x1_slices(spec.geometry);
  if constexpr (!std::is_void_v<Library>) {
    if (call.workers.cublas != nullptr && is_plain_product(spec.geometry)) {
      const result<bool> queued = filter_gradient_by_library<Library, Src, Dst>(call, slices);
      if (!queued || *queued) return queued.error();
    }
  }
  const conv1x1_filter_product<Src> product(call, pixels, slices);
  if (auto summed = start_product(product, 0, call.workers.stream); !summed) return summed;
  return finish_slices<Dst>(call.workers, slices, spec.filter, call.filter, call.position);
}

template <class Config>
constexpr unsigned choose_product(const conv_spec& spec) {
  const shape& size = spec.dst_shape();
  return product_for<element_of<typename Config::src>>(spec, size.n * size.h * size.w,
                                                       spec.geometry.taps());
}

template <class Config>
constexpr void describe_product_weights(conv_spec& spec) {
  using src = element_of<typename Config::src>;
  using dst = element_of<typename Config::dst>;
  spec.table_bytes = channel_table<src, dst>::bytes(spec);
  spec.filter_bytes = filter_rows<src>(spec, spec.geometry.taps()).bytes(spec);
  spec.pack_on_device = &pack_whole_rows<src, dst>;
}

// A library takes floats, in a layout without blocks.
template <class Config>
using product_library =
    library_of<Config,
               !is_code<element_of<typename Config::src>> &&
                   layout(typename Config::src_layout{}).block() == 1 &&
                   std::is_same_v<typename Config::src_layout, typename Config::dst_layout>>;

template <class Config, template <class, class, class> class Tiled = conv1x1_product>
constexpr void prepare_product(conv_spec& spec) {
  using src = element_of<typename Config::src>;
  using dst = element_of<typename Config::dst>;
  using library = product_library<Config>;
  describe_product_weights<Config>(spec);
  if constexpr (!std::is_void_v<library>) {
    const shape& size = spec.dst_shape();
    const window_staging<src> staging(spec, size.n * size.h * size.w, spec.geometry.taps());
    spec.workspace.shared = is_plain_product(spec.geometry) ? library_scratch : staging.bytes();
  }
  constexpr unsigned kernels =
      kernels_of<Config> &
      (wide_tiles | narrow_tiles |
       (std::is_same_v<typename Config::src_layout, nchw> ? 0 : streamed_tiles));
  spec.run = &run_product<Tiled, src, dst, typename Config::epilogue_option, library, kernels>;
}

template <class Operator>
concept pointwise =
    std::is_same_v<Operator, conv1x1_op> || std::is_same_v<Operator, conv1x1_backward_data_op>;

template <class Config, pointwise Operator>
constexpr unsigned choose(Operator /*operation*/, const conv_spec& spec) {
  return choose_product<Config>(spec);
}
template <class Config, pointwise Operator>
constexpr void prepare(Operator /*operation*/, conv_spec& spec) {
  prepare_product<Config>(spec);
}
template <class Config>
void prepare(conv1x1_backward_filter_op /*operation*/, conv_spec& spec) {
  using library = library_of<Config, std::is_same_v<typename Config::src_layout, nhwc>>;
  const bool lends = !std::is_void_v<library> && is_plain_product(spec.geometry);
  spec.workspace.shared =
      bytes_of_slices(spec.filter, conv1x1_slices(spec.geometry)) + (lends ? library_scratch : 0);
  spec.run_filter_gradient = &run_conv1x1_filter_gradient<storage_t<typename Config::src>,
                                                          storage_t<typename Config::dst>, library>;
}

}  // namespace opkiln::detail::OPKILN_GPU
