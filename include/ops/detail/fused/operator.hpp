// What the fused convolutions share as operators: each is validated and prepared stage by stage.
#pragma once

#include <boost/mp11/algorithm.hpp>
#include <type_traits>

#include <ops/conv1x1.hpp>
#include <ops/depthwise.hpp>
#include <ops/fused_plan.hpp>

namespace opkiln::detail {

struct epilogue_field;  // An epilogue's own is that of all activations.

// The kernel of one stage. It has those of the fused kernel's options that fix one of `Fields`.
template <class Config, class Operator, class... Fields>
struct stage_config;
template <class Fused, class Signature, class Layouts, class Backend, class... Options,
          class Operator, class... Fields>
struct stage_config<kernel_config<Fused, Signature, Layouts, Backend, Options...>, Operator,
                    Fields...> {
  template <class Option>
  using applies =
      mp::mp_contains<mp_list<rounding, Fields...>,
                      mp::mp_if<is_epilogue<Option>, epilogue_field, typename Option::field>>;
  template <class... Kept>
  using with = kernel_config<Operator, Signature, Layouts, Backend, Kept...>;
  using type = mp::mp_apply<with, mp::mp_copy_if<mp_list<Options...>, applies>>;
};
template <class Config, auto Schedule, class Operator, class... Fields>
struct stage_config<scheduled<Config, Schedule>, Operator, Fields...>
    : stage_config<Config, Operator, Fields...> {};
template <class Config>
using pointwise_stage = typename stage_config<Config, conv1x1_op>::type;
template <class Config>
using last_stage = typename stage_config<Config, conv1x1_op, epilogue_field>::type;
template <class Config>
using depthwise_stage =
    typename stage_config<Config, depthwise_op, window_field, stride_field, dilation_field>::type;

inline namespace OPKILN_FLAGS {

// The stages would report these under names that a fused problem does not have.
[[gnu::cold, gnu::noinline]] constexpr bool check_inner_codes(const char* name,
                                                              const quantizer& dst, dtype type,
                                                              status& error) {
  return !type.is_quantized() || check_quantizer(name, dst, type, error);
}

[[gnu::cold, gnu::noinline]] constexpr bool check_strip_padding(const conv_geometry& g,
                                                                status& error) {
  const index_t reach = ((g.window.h - 1) * g.dilation.h) + 1;
  return greater(g.pad.top, g.pad.bottom) < reach ||
         refuse(error, errc::invalid_problem,
                "padding: above and below, it must be less than the {} rows that the window spans",
                reach);
}

// The strips of both inner tensors together have about `strip_elements`.
constexpr index_t strip_rows_of(const fused_spec& spec, index_t strip_elements) {
  const conv_geometry& g = spec.window_geometry();
  const checked row =
      (checked(spec.expands() ? g.input.w : 0) * g.stride.h + g.output.w) * g.input.c;
  // Depthwise tiles take rows in pairs.
  const index_t most = greater(strip_elements / row.value() / 2 * 2, 2);
  return lesser(round_up(even_share(g.output.h, most), 2), g.output.h);
}

template <class Pointwise, class Depthwise>
struct fused_schedule {
  Pointwise expand{};
  Depthwise depthwise{};
  Pointwise project{};
};

// The kernel of stage `Number`, with its part of the schedule if there is one.
template <class Config, std::size_t Number>
constexpr auto stage_kernel() {
  using kernel =
      mp::mp_at_c<mp_list<pointwise_stage<Config>, depthwise_stage<Config>, last_stage<Config>>,
                  Number>;
  if constexpr (!is_scheduled<Config>) {
    return kernel{};
  } else if constexpr (Number == 1) {
    return scheduled<kernel, Config::schedule.depthwise>{};
  } else {
    return scheduled<kernel, Number == 0 ? Config::schedule.expand : Config::schedule.project>{};
  }
}

// Chooses the strips, and has `prepare(Config, conv_spec&)` complete each stage.
template <class Config, class Prepare>
constexpr void prepare_stages(fused_spec& spec, index_t strip_elements, const Prepare& prepare) {
  const conv_geometry& g = spec.window_geometry();
  const index_t rows = spec.strip_rows = strip_rows_of(spec, strip_elements);
  const auto cover = [&](auto kernel, conv_spec& stage, index_t input_rows, index_t output_rows) {
    conv_spec strip = for_rows(stage, input_rows, output_rows);
    prepare(kernel, strip);
    auto& [shared, per_worker] = spec.stage_workspace;
    shared = greater(shared.value(), strip.workspace.shared.in_whole_cache_lines().value());
    per_worker =
        greater(per_worker.value(), strip.workspace.per_worker.in_whole_cache_lines().value());
    strip.geometry = stage.geometry;
    stage = strip;
  };
  const index_t inputs = strip_map::expanded_rows(spec);
  if (spec.expands()) cover(stage_kernel<Config, 0>(), spec.stages[0], inputs, inputs);
  // A shorter strip may be cut into larger bands.
  for (const index_t outputs : {((g.output.h - 1) % rows) + 1, rows})
    cover(stage_kernel<Config, 1>(), spec.stages[1], inputs, outputs);
  cover(stage_kernel<Config, 2>(), spec.stages[2], rows, rows);
}

}  // namespace OPKILN_FLAGS

template <class Problem>
struct fused_operator {
  using problem = Problem;
  using spec = fused_spec;
  using signatures = mp::mp_push_back<float_signatures::signatures, types<qs8, qs8, qs8>,
                                      types<qa8, qa8, qa8>, types<qa8, qs8, qa8>>;
  using layouts = conv_layouts;
  static constexpr conv_role role = conv_role::forward;
  template <class Arguments>
  using plan = fused_plan<Arguments>;

  template <bool HasSignature, bool HasLayout>
  static constexpr void explain() {
    static_assert(HasSignature,
                  "opkiln: this operator takes the dtypes f32, f16, bf16, qs8 and qa8, or "
                  "types<qa8, qs8, qa8>");
    explain_conv_layouts(std::bool_constant<HasLayout>{});
  }

  OPKILN_BY_FLAGS [[gnu::cold, gnu::noinline]] static constexpr bool resolve(const problem& given,
                                                                             const problem& fixed,
                                                                             const kernel_key& key,
                                                                             spec& resolved,
                                                                             status& error) {
    auto& [expand, depthwise, project] = resolved.stages;
    shape input = given.input;
    if (!settle_input(input, fixed.input, error)) return false;
    // The stages' problems have names, because nvcc fails on designated lists as arguments.
    conv1x1_problem fixed_pointwise{};
    fixed_pointwise.quantization.rounding = fixed.quantization.rounding;
    quantization codes{.dst = given.quantization.src, .rounding = given.quantization.rounding};
    const auto then = [&](const auto& stage) {
      codes.src = codes.dst;
      codes.filter = stage.filter;
      codes.dst = stage.dst;
      return codes;
    };
    if constexpr (requires { given.expand; }) {
      if (given.expanded < 1) {
        return refuse(error, errc::invalid_problem, "{}: it is {}, but must be at least 1",
                      "expanded", given.expanded);
      }
      const conv1x1_problem first{.input = input,
                                  .outputs = given.expanded,
                                  .activation = given.expand.activation,
                                  .quantization = then(given.expand)};
      if (!check_inner_codes("expand.dst", given.expand.dst, key.types.dst, error) ||
          !conv1x1_op::resolve(first, fixed_pointwise, key, expand, error)) {
        return false;
      }
      input = expand.geometry.output;
    } else {
      resolved.first_stage = 1;
    }

    const depthwise_problem middle{.input = input,
                                   .window = given.window,
                                   .stride = given.stride,
                                   .padding = given.padding,
                                   .dilation = given.dilation,
                                   .activation = given.depthwise.activation,
                                   .quantization = then(given.depthwise)};
    const depthwise_problem fixed_middle{.window = fixed.window,
                                         .stride = fixed.stride,
                                         .dilation = fixed.dilation,
                                         .quantization = fixed_pointwise.quantization};
    if (!check_inner_codes("depthwise.dst", given.depthwise.dst, key.types.dst, error) ||
        !depthwise_op::resolve(middle, fixed_middle, key, depthwise, error) ||
        !check_strip_padding(depthwise.geometry, error)) {
      return false;
    }

    conv1x1_problem last{.input = depthwise.geometry.output,
                         .outputs = given.outputs,
                         .activation = given.activation,
                         .quantization = given.quantization};
    last.quantization.src = given.depthwise.dst;
    fixed_pointwise.activation = fixed.activation;
    return conv1x1_op::resolve(last, fixed_pointwise, key, project, error);
  }

  template <class Config>
  OPKILN_BY_FLAGS static constexpr bool resolve_types(spec& resolved, status& error) {
    if constexpr (has_epilogue_option<Config>)
      resolved.stages.back().activation.function = epilogue_kind;
    for (std::size_t i = resolved.first_stage; i < most_stages; ++i) {
      if (!conv1x1_op::resolve_types<pointwise_stage<Config>>(resolved.stages[i], error))
        return false;
    }
    return true;
  }

  OPKILN_BY_FLAGS static constexpr bool check_prepared(const spec& prepared, status& error) {
    for (const conv_spec& stage : prepared.used()) {
      if (!conv1x1_op::check_prepared(stage, error)) return false;
    }
    const auto [shared, per_worker] = workspace_of(prepared, false);
    return !(shared + per_worker).overflowed() ||
           refuse(error, errc::overflow, "the workspace would overflow its size");
  }
};

inline namespace OPKILN_FLAGS {

// Each stage needs the union of its schedules in all strips.
template <class Target, class Problem, class Config>
constexpr auto choose(Target isa, fused_operator<Problem> /*operator*/, Config /*kernel*/,
                      const fused_call& whole) {
  const auto pointwise = [isa](const conv_call& call) {
    return choose_for<pointwise_stage<Config>>(isa, call);
  };
  const auto depthwise = [isa](const conv_call& call) {
    return choose_for<depthwise_stage<Config>>(isa, call);
  };
  fused_schedule<decltype(pointwise(whole)), decltype(depthwise(whole))> all;
  fused_spec spec = *whole.stages;
  spec.strip_rows = strip_rows_of(spec, Target::strip_elements);
  const strip_calls calls(spec, whole);
  // Strips whose windows, and those of the strip above, keep clear of the padding are all alike.
  const auto is_inner = [&](index_t strip) {
    const interval outputs = calls.outputs_of(strip);
    return strip >= 0 && outputs.size() == spec.strip_rows &&
           rows_under(spec.window_geometry(), outputs) == calls.inputs_of(strip);
  };
  const auto is_like_the_last = [&](index_t strip) {
    return is_inner(strip) && is_inner(strip - 1) && is_inner(strip - 2);
  };
  const auto cover = [&](index_t strip) {
    for (std::size_t number = spec.first_stage; number < most_stages; ++number) {
      if (number == 0 && calls.fresh_inputs_of(strip).size() == 0) continue;
      conv_spec stage{};
      conv_call call{};
      calls.describe(number, 0, strip, nullptr, stage, call);
      if (number == 1) {
        all.depthwise = union_of(all.depthwise, depthwise(call));
      } else {
        auto& own = number == 0 ? all.expand : all.project;
        own = union_of(own, pointwise(call));
      }
    }
  };
  // From both ends, since a compiler allows too few steps for all strips of a tall image.
  index_t top = 0;
  for (; top < calls.strips() && !is_like_the_last(top); ++top) cover(top);
  for (index_t strip = calls.strips() - 1; strip > top && !is_like_the_last(strip); --strip)
    cover(strip);
  return all;
}

template <class Target, class Problem, class Config>
constexpr void prepare(Target isa, fused_operator<Problem> /*operator*/, Config /*kernel*/,
                       fused_spec& spec) {
  prepare_stages<Config>(spec, Target::strip_elements, [isa]<class Stage>(Stage, conv_spec& stage) {
    prepare_for<Stage>(isa, stage);
  });
}

}  // namespace OPKILN_FLAGS
}  // namespace opkiln::detail
