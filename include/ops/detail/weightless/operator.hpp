// What the elementwise operators, pooling and softmax share as operators.
#pragma once

#include <boost/mp11/algorithm.hpp>
#include <cstdint>

#include <ops/activation.hpp>
#include <ops/detail/base/bits.hpp>
#include <ops/detail/core/kernel.hpp>
#include <ops/detail/core/quantizer.hpp>
#include <ops/detail/core/scratch.hpp>
#include <ops/options.hpp>
#include <ops/unary_plan.hpp>

namespace opkiln::detail {

using real_dtypes = mp_list<f32, f16, bf16, qs8, qa8>;
template <class Dtype>
using unary_signature = types<Dtype, none, Dtype>;

template <class Problem, class Spec>
struct weightless_operator {
  using problem = Problem;
  using spec = Spec;
  using signatures = mp::mp_transform<unary_signature, real_dtypes>;
  using layouts = mp::mp_transform<same_layout, all_layouts>;
  template <class Arguments>
  using plan = unary_plan<Spec, Arguments>;

  template <bool HasSignature, bool HasLayout>
  static constexpr void explain() {
    static_assert(HasSignature,
                  "opkiln: this operator takes the dtypes f32, f16, bf16, qs8 and qa8");
    static_assert(HasLayout, "opkiln: this operator takes one layout for all its tensors");
  }
};

inline namespace OPKILN_FLAGS {

// Gives the output the input's shape.
constexpr bool resolve_input(shape input, const shape& fixed, const kernel_key& key,
                             weightless_spec& spec, status& error) {
  if (!settle_input(input, fixed, error)) return false;
  spec.key = key;
  spec.input = spec.output = input;
  return check_shape("input", input, error);
}

// Scales have reciprocals here, so they may not be subnormal.
constexpr bool resolve_quantizer(const char* name, quantizer& codes, dtype type, status& error) {
  if (!type.is_quantized()) codes = {1};
  return check_quantizer(name, codes, type, error) &&
         (bits_as<std::uint32_t>(codes.scale) >= 0x800000U ||
          refuse(error, errc::invalid_problem, "{}: the scale is below 2^-126", name));
}

// The one-call form. `tensors` starts with the input.
template <class Kernel, class ThreadsOrStream, class Src, class... Others>
status run_weightless_once(typename Kernel::problem problem, ThreadsOrStream on, const Src& src,
                           const Others&... others) {
  if (problem.input == shape{}) problem.input = src.shape();
  const auto plan = Kernel::plan(problem);
  if (!plan) return plan.error();
  return with_scratch(
      plan->workspace_bytes(context_of(on).executor.workers()), device_of(*plan), on,
      [&](const context& resources) { return plan->run(src, others..., resources); });
}

}  // namespace OPKILN_FLAGS
}  // namespace opkiln::detail
