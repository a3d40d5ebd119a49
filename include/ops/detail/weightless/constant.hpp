// Running a constant problem of an operator without weights.
#pragma once

#include <concepts>

#include <ops/detail/core/constant.hpp>
#include <ops/detail/weightless/run.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

struct weightless_tensors {
  tensor src;
  tensor dst;
  tensor other;
};

// `Outcome` is `errc`, or on a GPU `status`, whose message says what the runtime refused.
template <bool HasOther, class Outcome = errc>
[[gnu::cold, gnu::noinline]] Outcome run_constant(const weightless_spec& spec,
                                                  const weightless_tensors& forms, const void* src,
                                                  const void* other, void* dst,
                                                  const context& resources) {
  weightless_call call{.spec = &spec};
  const auto input = [&](tensor& viewed, const tensor& form, const void* data) {
    const array_argument array = fill(viewed, form, data);
    const bool is_dst = data == dst && form.bytes == forms.dst.bytes && form.bits == forms.dst.bits;
    return spec.works_in_place && is_dst ? array_argument{} : array;
  };
  const array_argument arrays[]{
      fill(call.dst, forms.dst, dst), input(call.src, forms.src, src),
      HasOther ? input(call.other, forms.other, other) : array_argument{}};
  const errc fault = check_run(arrays, resources, spec.workspace, call.workers);
  if constexpr (std::same_as<Outcome, errc>) {
    return fault != errc::ok ? fault : spec.run(call).code();
  } else {
    return fault != errc::ok ? status(fault) : spec.run(call);
  }
}

template <std::derived_from<weightless_spec> Spec>
struct constant_family<Spec> {
  struct constants {
    Spec spec;
    weightless_tensors forms;
  };

  static constexpr weightless_call call_of(const Spec& spec, constant_arrays /*arrays*/) {
    const auto& [types, order, where] = spec.key;
    weightless_call call{.spec = &spec,
                         .src = dense_tensor(spec.input, types.src, order.src),
                         .dst = dense_tensor(spec.output, types.dst, order.dst)};
    if constexpr (requires { spec.other_input; }) {
      if (types.weights != dtype{})
        call.other = dense_tensor(spec.other_input, types.weights, order.src);
    }
    return call;
  }

  static constexpr bool check(const Spec& /*spec*/, constant_arrays arrays, status& error) {
    return (!arrays.has_residual && arrays.src_channels == 0 && arrays.dst_channels == 0) ||
           refuse(error, errc::invalid_problem, "only a convolution takes a residual or slices");
  }

  static constexpr constants constants_of(const Spec& spec, constant_arrays arrays) {
    const weightless_call call = call_of(spec, arrays);
    return {spec, {call.src, call.dst, call.other}};
  }
};

}  // namespace opkiln::detail::inline OPKILN_FLAGS
