// The bias gradient as a plain loop, summed in double.
#pragma once

#include <ops/backend/reference/element.hpp>
#include <ops/bias.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::oracle {

template <class Src, class Dst>
status run_bias_gradient(const bias_call& call) {
  const shape& size = call.gradient.size;
  for (index_t c = 0; c < size.c; ++c) {
    double total = 0;
    for_each_element({size.n, 1, size.h, size.w}, [&](const shape& at) {
      total += static_cast<float>(element_of<Src>(call.gradient, {at.n, c, at.h, at.w}));
    });
    static_cast<Dst*>(call.bias)[c] = static_cast<Dst>(static_cast<float>(total));
  }
  return {};
}

template <class Config>
constexpr void prepare(target /*isa*/, bias_backward_op /*operator*/, Config /*kernel*/,
                       bias_spec& spec) {
  spec.run = &run_bias_gradient<storage_t<typename Config::src>, storage_t<typename Config::dst>>;
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::oracle
