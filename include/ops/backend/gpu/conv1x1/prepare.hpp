// The choice between our own product and a library's.
#pragma once

#include <type_traits>

#include <ops/backend/gpu/conv1x1/filter_gradient.hpp>
#include <ops/backend/gpu/conv1x1/forward.hpp>
#include <ops/backend/gpu/conv1x1/library.hpp>
#include <ops/conv1x1.hpp>

namespace opkiln::detail::OPKILN_GPU {

inline bool is_plain_product(const conv_geometry& g) {
  return g.groups == 1 && g.stride == 1 && g.pad == padding{};
}

template <class Src, class Dst, class Library>
status run_conv1x1_kernel(const conv_call& given) {
  conv_call call = given;
  const pixel_axis pixels(*call.spec, {&call.src, &call.dst, &call.full_bias, &call.residual});
  if constexpr (!std::is_void_v<Library>) {
    if (call.workers.cublas != nullptr && is_plain_product(call.spec->geometry)) {
      const result<bool> queued = conv1x1_by_library<Library, Src>(call);
      if (!queued || *queued) return queued.error();
    }
  }
  const conv1x1_product<Src, Dst> product(call, pixels);
  return start_product(product, product.outputs.padding_lanes, call.workers.stream);
}

template <class Src, class Dst, class Library>
status run_conv1x1_filter_gradient(const filter_gradient_call& given) {
  filter_gradient_call call = given;
  const conv_spec& spec = *call.spec;
  const pixel_axis pixels(spec, {&call.src, &call.dst_gradient});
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
void prepare_conv1x1(conv_spec& spec) {
  using src = element_of<typename Config::src>;
  using dst = element_of<typename Config::dst>;
  constexpr layout order = typename Config::src_layout{};
  using library = library_of<Config, !is_code<src> && order.block() == 1>;
  spec.table_bytes = channel_table<src, dst>::bytes(spec);
  spec.filter_bytes = checked(spec.dst_shape().c) * filter_rows<src>(spec).length * sizeof(src);
  if (!std::is_void_v<library> && is_plain_product(spec.geometry))
    spec.workspace.shared = library_scratch;
  spec.pack_on_device = &pack_conv1x1<src, dst>;
  spec.run = &run_conv1x1_kernel<src, dst, library>;
}

template <class Config>
void prepare(conv1x1_op /*operation*/, conv_spec& spec) {
  prepare_conv1x1<Config>(spec);
}
template <class Config>
void prepare(conv1x1_backward_data_op /*operation*/, conv_spec& spec) {
  prepare_conv1x1<Config>(spec);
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
