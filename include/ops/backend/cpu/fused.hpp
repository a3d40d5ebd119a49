// The CPU backend of the fused convolutions: those of their stages, in strips.
#pragma once

#include <concepts>

#include <ops/backend/cpu/conv1x1.hpp>
#include <ops/backend/cpu/depthwise.hpp>
#include <ops/fused.hpp>

namespace opkiln::detail {

inline namespace OPKILN_FLAGS {

// In the strips of both inner tensors together, which stay in the second cache. Shorter ones spend
// more on moving the rows that they share. A microcontroller has no cache, and little memory.
template <class Target>
inline constexpr index_t strip_elements = std::same_as<Target, mcu::target> ? 4096 : 131072;

template <class Target, class Problem, class Config>
constexpr void prepare(Target isa, fused_operator<Problem> /*operator*/, Config /*kernel*/,
                       fused_spec& spec) {
  prepare_stages<Config>(spec, strip_elements<Target>, [isa]<class Stage>(Stage, conv_spec& stage) {
    prepare_for<Stage>(isa, stage);
  });
}

}  // namespace OPKILN_FLAGS

template <cpu_backend Backend>
struct implementation<separable_op, Backend> : cpu_implementation {};
template <cpu_backend Backend>
struct implementation<inverted_residual_op, Backend> : cpu_implementation {};

}  // namespace opkiln::detail
