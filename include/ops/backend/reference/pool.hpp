// Pooling as plain loops. Means are summed in double.
#pragma once

#include <type_traits>

#include <ops/backend/reference/real.hpp>
#include <ops/pool.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::oracle {

template <pooling Kind, class Dtype>
status run_pool(const weightless_call& call) {
  const auto& spec = call.spec_as<pool_spec>();
  write_each<Dtype>(call.dst, spec.dst, [&](const shape& out) {
    float most = -infinity;
    double sum = 0;
    index_t inputs = 0;
    for_each_element({1, 1, spec.window.h, spec.window.w}, [&](const shape& tap) {
      const shape in{out.n, out.c, (out.h * spec.stride.h) - spec.pad.top + tap.h,
                     (out.w * spec.stride.w) - spec.pad.left + tap.w};
      if (in.h < 0 || in.h >= spec.input.h || in.w < 0 || in.w >= spec.input.w) return;
      const float v = real_at<storage_t<Dtype>>(call.src, in, {1, spec.src.zero_point});
      if (v > most || __builtin_isnan(v)) most = v;
      sum += v;
      ++inputs;
    });
    if (Kind == pooling::maximum) return most;
    const auto divisor =
        static_cast<float>(spec.counts_padding ? spec.window.h * spec.window.w : inputs);
    return rounded_product(static_cast<float>(sum), spec.src.scale / spec.dst.scale / divisor);
  });
  return {};
}

template <class Operator, class Config>
  requires std::is_same_v<typename Operator::spec, pool_spec>
constexpr void prepare(target /*isa*/, Operator /*operator*/, Config /*kernel*/, pool_spec& spec) {
  spec.run = &run_pool<Operator::kind, typename Config::src>;
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::oracle
