// What the convolutions share as operators: their support lists, their messages, their one-call
// form.
#pragma once

#include <boost/mp11/algorithm.hpp>
#include <type_traits>

#include <ops/conv_plan.hpp>
#include <ops/detail/conv/resolve.hpp>
#include <ops/detail/core/kernel.hpp>
#include <ops/detail/core/scratch.hpp>
#include <ops/options.hpp>

namespace opkiln::detail {

// Kernels take images one by one, and no block that is wider than the widest vector.
template <class Layout>
using suits_convolutions = mp::mp_bool<Layout::info.order[0] == 'n' && Layout::info.block <= 16>;
using conv_layout_tags = mp::mp_copy_if<all_layouts, suits_convolutions>;
using conv_layouts = mp::mp_transform<same_layout, conv_layout_tags>;
using conv_layout_pairs = mp::mp_product<from_to, conv_layout_tags, conv_layout_tags>;

constexpr void explain_conv_layouts(auto has_layout) {
  static_assert(has_layout,
                "opkiln: this operator takes layouts with the batch outermost and blocks of at "
                "most 16 channels, such as nchw, nhwc, nchw44 and nchw16c");
}

// The first signature that reads a dtype is the one that the bare dtype abbreviates.
struct float_signatures {
  using signatures = mp_list<types<f32, f32, f32>, types<f16, f16, f16>, types<bf16, bf16, bf16>>;

  template <bool HasSignature, bool HasLayout>
  static constexpr void explain() {
    static_assert(HasSignature, "opkiln: this operator takes the dtypes f32, f16 and bf16");
    explain_conv_layouts(std::bool_constant<HasLayout>{});
  }
};

struct forward_signatures {
  using signatures =
      mp::mp_push_back<float_signatures::signatures, types<i8, i8, i32>, types<i8, i8, i16>,
                       types<qs8, qs8, qs8>, types<qs8, qs8, qs32>, types<qs8, qs8, f32>,
                       types<qa8, qa8, qa8>, types<qa8, qa8, qs32>, types<qa8, qs8, qa8>,
                       types<qa8, qs8, qs32>>;

  template <bool HasSignature, bool HasLayout>
  static constexpr void explain() {
    static_assert(HasSignature,
                  "opkiln: this operator takes the dtypes f32, f16, bf16, i8, qs8 and qa8, or "
                  "types<i8, i8, i16>, <qs8, qs8, qs32 or f32>, <qa8, qa8, qs32> or <qa8, qs8, qa8 "
                  "or qs32>");
    explain_conv_layouts(std::bool_constant<HasLayout>{});
  }
};

struct data_gradient_signatures {
  using signatures =
      mp::mp_push_back<float_signatures::signatures, types<i8, i8, i32>, types<qs8, qs8, qs8>,
                       types<qs8, qs8, qs32>, types<qa8, qa8, qs32>>;

  template <bool HasSignature, bool HasLayout>
  static constexpr void explain() {
    static_assert(HasSignature,
                  "opkiln: this operator takes the dtypes f32, f16, bf16, i8, qs8 and qa8, or "
                  "types<qs8, qs8, qs32>");
    explain_conv_layouts(std::bool_constant<HasLayout>{});
  }
};

struct filter_gradient_signatures {
  using signatures =
      mp::mp_push_back<float_signatures::signatures, types<f16, f16, f32>, types<bf16, bf16, f32>>;

  template <bool HasSignature, bool HasLayout>
  static constexpr void explain() {
    static_assert(HasSignature,
                  "opkiln: this operator takes the dtypes f32, f16 and bf16, or types<f16, f16, "
                  "f32> or <bf16, bf16, f32>");
    explain_conv_layouts(std::bool_constant<HasLayout>{});
  }
};

// `Operator` adds a name, and a `request_of` that widens its problem to a `conv_request`.
template <class Operator, class Problem, conv_role Role, class Signatures>
struct conv_operator : Signatures {
  using problem = Problem;
  using spec = conv_spec;
  using layouts = conv_layouts;
  static constexpr conv_role role = Role;
  template <class Arguments>
  using plan = std::conditional_t<Role == conv_role::backward_filter,
                                  filter_gradient_plan<Arguments>, conv_plan<Arguments>>;

  OPKILN_BY_FLAGS static constexpr bool resolve(const problem& given, const problem& fixed,
                                                const kernel_key& key, spec& resolved,
                                                status& error) {
    resolved.name = Operator::name;
    resolved.role = Role;
    resolved.key = key;
    conv_request request = Operator::request_of(given);
    return resolve_conv(request, Operator::request_of(fixed), resolved, error);
  }

  template <class Config>
  OPKILN_BY_FLAGS static constexpr bool resolve_types(spec& resolved, status& error) {
    if constexpr (has_epilogue_option<Config>) resolved.activation.function = epilogue_kind;
    if constexpr (Config::key.types.src.is_quantized()) {
      resolved.check_scales = &check_filter_scales<!needs_no_floats<Config>>;
      return resolve_quantization(resolved, error);
    } else {
      resolved.quantization = {};
      return true;
    }
  }

  OPKILN_BY_FLAGS static constexpr bool check_prepared(const spec& prepared, status& error) {
    // Each is at most one past the limit, so their sum does not wrap.
    const index_t total = prepared.table_bytes.value() + prepared.filter_bytes.value() +
                          prepared.workspace.shared.value() + prepared.workspace.per_worker.value();
    return total <= checked::limit ||
           refuse(error, errc::overflow,
                  "the packed weights or the workspace would overflow their size");
  }
};

// A forward operator that always stages its input, which may therefore have a layout of its own.
template <class Operator, class Problem>
struct converting_conv_operator
    : conv_operator<Operator, Problem, conv_role::forward, forward_signatures> {
  using layouts = conv_layout_pairs;
};

// Fills in what a one-call form can tell from its views.
template <class Problem>
OPKILN_BY_FLAGS Problem deduce(Problem given, const shape& input, const filter_shape& filter) {
  if (given.input == shape{}) given.input = input;
  if constexpr (requires { given.window; }) {
    if (!given.window) given.window = {filter.h, filter.w};
  }
  if constexpr (requires { given.outputs; }) {
    if (given.outputs == 0) given.outputs = filter.outputs;
  }
  if constexpr (requires { given.groups; }) {
    if (given.groups == 1 && filter.inputs > 0 && input.c % filter.inputs == 0)
      given.groups = input.c / filter.inputs;
  }
  if constexpr (requires { given.multiplier; }) {
    if (given.multiplier == 1 && input.c > 0)
      given.multiplier = greater(filter.outputs / input.c, 1);
  }
  return given;
}

template <class Src, class Weights, class Dst>
using types_of =
    types<std::remove_const_t<Src>, std::remove_const_t<Weights>, std::remove_const_t<Dst>>;

template <class Kernel>
using bias_parameter = typename conv_parameters<typed_arguments<typename Kernel::config>>::bias;

template <class Kernel, class Src, class Filter, class Dst, class ThreadsOrStream>
OPKILN_BY_FLAGS [[gnu::cold]] status plan_and_run(const typename Kernel::problem& problem,
                                                  const Src& src, const Filter& filter,
                                                  const bias_parameter<Kernel>& bias,
                                                  const Dst& dst, ThreadsOrStream on) {
  const auto plan = Kernel::plan(problem);
  if (!plan) return plan.error();
  return with_scratch(
      plan->plain_workspace_bytes(context_of(on).executor.workers()), device_of(*plan), on,
      [&](const context& resources) { return plan->run(src, filter, bias, dst, resources); });
}

// The one-call form of a forward operator or a data gradient.
template <class Kernel, class Src, class Filter, class Dst, class ThreadsOrStream>
OPKILN_BY_FLAGS status run_once(const typename Kernel::problem& problem, const Src& src,
                                const Filter& filter, const bias_parameter<Kernel>& bias,
                                const Dst& dst, ThreadsOrStream on) {
  return cold_call(&plan_and_run<Kernel, Src, Filter, Dst, ThreadsOrStream>)(problem, src, filter,
                                                                             bias, dst, on);
}

// The one-call form of a filter or bias gradient.
template <class Kernel, class ThreadsOrStream, class... Arguments>
OPKILN_BY_FLAGS status run_gradient_once(const typename Kernel::problem& problem,
                                         ThreadsOrStream on, const Arguments&... arguments) {
  const auto plan = Kernel::plan(problem);
  if (!plan) return plan.error();
  return with_scratch(plan->workspace_bytes(context_of(on).executor.workers()), device_of(*plan),
                      on,
                      [&](const context& resources) { return plan->run(arguments..., resources); });
}

}  // namespace opkiln::detail
