// Packing weights on this processor for another, as a build does. It compiles no kernel.
#pragma once

#include <type_traits>

#include <ops/backend/cpu/conv2d/packing.hpp>
#include <ops/backend/cpu/conv_transpose/packing.hpp>
#include <ops/backend/cpu/depthwise/packing.hpp>
#include <ops/backend/cpu/mcu/packing.hpp>
#include <ops/conv2d.hpp>
#include <ops/conv_transpose.hpp>
#include <ops/fully_connected.hpp>
#include <ops/fused.hpp>

namespace opkiln {

/// The backend of a `constant_plan` that only packs, on any processor. It gives the bytes that the
/// same plan on `cpu_with<Isa>` packs. For the forward convolutions but `local`.
template <class Isa>
struct packer_for {
  using only_packs = void;
  static constexpr detail::backend_info info = detail::cpu_info;
};

namespace detail::inline OPKILN_FLAGS {
namespace packer {

template <class Isa>
struct target {
  using isa = Isa;
  static constexpr index_t strip_elements = checked::limit;  // Packing does not depend on it.
  static constexpr bool available() { return true; }
};

template <class Isa, class Operator, class Config>
  requires(is_scheduled<Config> && std::is_same_v<typename Operator::spec, conv_spec>)
constexpr void prepare(target<Isa> /*isa*/, Operator /*operator*/, Config /*kernel*/,
                       conv_spec& spec) {
  constexpr bool is_depthwise = std::is_same_v<Operator, depthwise_op>;
  constexpr bool is_pointwise = std::is_same_v<Operator, conv1x1_op>;
  constexpr bool is_dense = std::is_same_v<Operator, conv2d_op>;
  constexpr bool is_transposed = std::is_same_v<Operator, conv_transpose_op>;
  static_assert(is_depthwise || is_pointwise || is_dense || is_transposed ||
                    std::is_same_v<Operator, fully_connected_op>,
                "opkiln: packer_for takes depthwise, conv1x1, conv2d, conv_transpose, "
                "fully_connected and fused ones");
  constexpr product_form form = form_for<target<Isa>, Config>;
  if constexpr ((std::is_same_v<Isa, isa::mcu> || std::is_same_v<Isa, isa::helium>) &&
                mcu::has_own_kernel<Config> && (is_depthwise || is_pointwise)) {
    mcu::describe_weights<Config>(spec);
  } else if constexpr (is_depthwise) {
    describe_depthwise_weights<form, Config>(spec);
  } else if constexpr (is_transposed) {
    describe_phases<form, Config>(spec);
  } else if constexpr (winograd_tile_on<form, Config> > 0) {
    describe_winograd_weights<form, Config>(spec);
  } else if (is_dense && spec.filter.inputs >= fewest_chunked_channels<Config>) {
    describe_panels<form, Config, is_dense>(spec);
  } else {
    describe_panels<form, Config>(spec);
  }
}

template <class Isa, class Epilogue>
constexpr epilogue_loop loop_of(target<Isa> /*isa*/, Epilogue /*option*/) {
  return nullptr;
}

}  // namespace packer

template <class Isa>
struct targets_of<packer_for<Isa>> {
  using type = mp_list<packer::target<Isa>>;
};

}  // namespace detail::inline OPKILN_FLAGS
}  // namespace opkiln
