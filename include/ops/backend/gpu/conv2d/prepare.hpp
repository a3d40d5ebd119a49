// The entry points of the dense convolutions.
#pragma once

#include <type_traits>

#include <ops/backend/gpu/conv1x1/prepare.hpp>
#include <ops/backend/gpu/conv2d/phases.hpp>
#include <ops/conv2d.hpp>
#include <ops/conv_transpose.hpp>
#include <ops/fully_connected.hpp>

namespace opkiln::detail::OPKILN_GPU {

template <class Operator>
concept dense = std::is_same_v<Operator, conv2d_op> || std::is_same_v<Operator, fully_connected_op>;

template <class Config, dense Operator>
constexpr unsigned choose(Operator /*operation*/, const conv_spec& spec) {
  return choose_product<Config>(spec);
}
template <class Config, dense Operator>
constexpr void prepare(Operator /*operation*/, conv_spec& spec) {
  prepare_product<Config, window_product>(spec);
}

template <class Config>
constexpr unsigned choose(conv_transpose_op /*operation*/, const conv_spec& spec) {
  using src = element_of<typename Config::src>;
  unsigned kernels = 0;
  for_each_phase<src, element_of<typename Config::dst>>(spec, [&](const phase& own) {
    if (own.pixels() > 0)
      kernels |= product_for<src>(spec, spec.geometry.output.n * own.pixels(), own.taps().size());
    return true;
  });
  return kernels;
}
template <class Config>
constexpr void prepare(conv_transpose_op /*operation*/, conv_spec& spec) {
  using src = element_of<typename Config::src>;
  using dst = element_of<typename Config::dst>;
  const size2 stride = spec.geometry.stride;
  spec.table_bytes = channel_table<src, dst>::bytes(spec) * (stride.h * stride.w);
  using library = product_library<Config>;
  index_t staged = 0;
  spec.filter_bytes = for_each_phase<src, dst>(spec, [&](const phase& own) {
    const index_t pixels = spec.geometry.output.n * own.pixels();
    if (!std::is_void_v<library>)
      staged = greater(staged, window_staging<src>(spec, pixels, own.taps().size()).bytes());
    return true;
  });
  spec.workspace.shared = staged;
  spec.pack_on_device = &pack_phases<src, dst>;
  spec.run = &run_phases<src, dst, typename Config::epilogue_option, library, kernels_of<Config>>;
}

}  // namespace opkiln::detail::OPKILN_GPU
