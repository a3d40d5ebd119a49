// Softmax as plain loops, in double.
#pragma once

#include <cmath>

#include <ops/backend/reference/element.hpp>
#include <ops/softmax.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::oracle {

template <class Element>
status run_softmax(const weightless_call& call) {
  const shape& size = call.src.size;
  for_each_element({size.n, 1, size.h, size.w}, [&](const shape& pixel) {
    const auto input = [&](index_t c) -> double {
      return static_cast<float>(element_of<Element>(call.src, {pixel.n, c, pixel.h, pixel.w}));
    };
    double most = input(0);
    for (index_t c = 0; c < size.c; ++c) most = std::fmax(most, input(c));
    double sum = 0;
    for (index_t c = 0; c < size.c; ++c) sum += std::exp(input(c) - most);
    for (index_t c = 0; c < size.c; ++c) {
      element_of<Element>(call.dst, {pixel.n, c, pixel.h, pixel.w}) =
          static_cast<Element>(static_cast<float>(std::exp(input(c) - most) / sum));
    }
  });
  return {};
}

template <class Config>
constexpr void prepare(target /*isa*/, softmax_op /*operator*/, Config /*kernel*/,
                       weightless_spec& spec) {
  spec.run = &run_softmax<storage_t<typename Config::src>>;
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::oracle
