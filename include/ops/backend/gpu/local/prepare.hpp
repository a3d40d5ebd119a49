// The choice among the local layer's kernels.
#pragma once

#include <cstddef>
#include <type_traits>

#include <ops/backend/gpu/local/library.hpp>
#include <ops/backend/gpu/local/products.hpp>
#include <ops/backend/gpu/local/stream.hpp>
#include <ops/local.hpp>

namespace opkiln::detail::OPKILN_GPU {

template <class Element, class Epilogue, class Library>
status run_local_kernel(const conv_call& call) {
  if constexpr (!std::is_void_v<Library>) {
    if (const local_staging staging(*call.spec);
        call.workers.cublas != nullptr && staging.sites > 0) {
      const result<bool> queued = local_by_library<Library, Element, Epilogue>(call, staging);
      if (!queued || *queued) return queued.error();
    }
  }
  if (local_stream<Element, Epilogue>::suits(call))
    return local_stream<Element, Epilogue>::start(call);
  const local_product<Element, Epilogue> product(call);
  return start_product(product, product.outputs.padding_lanes, call.workers.stream);
}

template <class Element>
status run_local_data_gradient(const conv_call& call) {
  const local_data_product<Element> product(call, call.spec->geometry);
  return start_product(product, product.outputs.padding_lanes, call.workers.stream);
}

template <class Src, class Dst>
status run_local_filter_gradient(const filter_gradient_call& call) {
  return start_product(local_filter_product<Src, Dst>(call), 0, call.workers.stream);
}

template <class Element>
status pack_local(const conv_spec& spec, const plain_weights& given, std::byte* table,
                  std::byte* /*filter*/, stream_ref stream) {
  return pack_table<Element, Element>(spec, given, all_taps(spec.geometry), table, stream);
}

template <class Element>
constexpr void prepare_local_weights(conv_spec& spec) {
  spec.table_bytes = channel_table<Element, Element>::bytes(spec);
  spec.filter_bytes = checked(static_cast<index_t>(filter_elements(spec.filter))) * sizeof(Element);
  spec.reads_plain_filter = true;
  spec.pack_on_device = &pack_local<Element>;
}

template <class Config>
constexpr void prepare(local_op /*operation*/, conv_spec& spec) {
  using element = storage_t<typename Config::src>;
  // Halves already have the matrix cores, without a copy.
  using library = library_of<Config, std::is_same_v<element, float>>;
  prepare_local_weights<element>(spec);
  if (!std::is_void_v<library>) spec.workspace.shared = local_staging(spec).bytes();
  spec.run = &run_local_kernel<element, typename Config::epilogue_option, library>;
}
template <class Config>
constexpr void prepare(local_backward_data_op /*operation*/, conv_spec& spec) {
  prepare_local_weights<storage_t<typename Config::src>>(spec);
  spec.run = &run_local_data_gradient<storage_t<typename Config::src>>;
}
template <class Config>
constexpr void prepare(local_backward_filter_op /*operation*/, conv_spec& spec) {
  spec.run_filter_gradient =
      &run_local_filter_gradient<storage_t<typename Config::src>, storage_t<typename Config::dst>>;
}

}  // namespace opkiln::detail::OPKILN_GPU
