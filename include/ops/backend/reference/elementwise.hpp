// The elementwise operators as one plain loop.
#pragma once

#include <type_traits>

#include <ops/backend/reference/activation.hpp>
#include <ops/backend/reference/real.hpp>
#include <ops/elementwise.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::oracle {

template <class Operator, class Src, class Dst>
status run_elementwise(const weightless_call& call) {
  const auto& spec = call.spec_as<elementwise_spec>();
  write_each<Dst>(call.dst, spec.dst, [&](const shape& at) {
    float v = real_at<storage_t<Src>>(call.src, at, spec.src);
    if constexpr (Operator::combines != combination::none) {
      const shape& size = spec.other_input;
      const float other = real_at<storage_t<Src>>(
          call.other, {at.n % size.n, at.c % size.c, at.h % size.h, at.w % size.w}, spec.other);
      v = Operator::combines == combination::sum ? v + other : rounded_product(v, other);
    }
    v = activate(spec.activation, v);
    return Operator::divides ? v / spec.dst.scale : rounded_product(v, 1 / spec.dst.scale);
  });
  return {};
}

template <class Operator, class Config>
  requires std::is_same_v<typename Operator::spec, elementwise_spec>
constexpr void prepare(target /*isa*/, Operator /*operator*/, Config /*kernel*/,
                       elementwise_spec& spec) {
  spec.run = &run_elementwise<Operator, typename Config::src, typename Config::dst>;
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::oracle
