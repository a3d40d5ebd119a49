// From a convolution's problem to its spec.
#pragma once

#include <cstdint>
#include <optional>

#include <ops/detail/conv/spec.hpp>
#include <ops/detail/kernel.hpp>
#include <ops/detail/quantizer.hpp>

namespace opkiln::detail {

// The limit on a window, a stride, a dilation and a padding, along each axis.
inline constexpr index_t geometry_limit = 65535;

// Every convolution's problem is a special case of this one.
struct conv_request {
  shape input{};
  index_t outputs = 0;  // Per input channel if `channelwise`.
  index_t groups = 1;
  size2 window{};
  size2 stride{};
  size2 dilation{};
  padding pad{};
  bool flip = false;
  bool channelwise = false;
  bool per_position = false;
  std::optional<opkiln::activation> activation{};
  opkiln::quantization quantization{};
};

inline status settle_options(conv_request& request, const conv_request& fixed) {
  if (auto input = settle_input(request.input, fixed.input); !input) return input;
  using member = size2 conv_request::*;  // Without a name, nvcc rewrites it into a warning.
  const struct {
    const char* name;
    member field;
  } sizes[] = {{"window", &conv_request::window},  // NOLINT(*-avoid-c-arrays): of a nameless type
               {"stride", &conv_request::stride},
               {"dilation", &conv_request::dilation}};
  for (const auto& [name, field] : sizes) {
    size2& value = request.*field;
    if (!settle(value, fixed.*field)) {
      return {errc::option_mismatch,
              "{}: it is {}x{}, but the kernel's type fixes it at {}x{}",
              {name, value.h, value.w, (fixed.*field).h, (fixed.*field).w}};
    }
    if (!value && field == &conv_request::window) {
      return {errc::invalid_problem, "window: give it in the problem or in the kernel's type"};
    }
    if (!value) value = 1;
    if (lesser(value.h, value.w) < 1 || greater(value.h, value.w) > geometry_limit) {
      return {errc::invalid_problem,
              "{}: it is {}x{}, but each must be in [1, {}]",
              {name, value.h, value.w, geometry_limit}};
    }
  }
  const char* const differing =
      !settle(request.activation, fixed.activation)                         ? "activation"
      : !settle(request.quantization.rounding, fixed.quantization.rounding) ? "rounding"
                                                                            : nullptr;
  if (differing == nullptr) return {};
  return {errc::option_mismatch, "{}: the kernel's type fixes another", {differing}};
}

inline status resolve_channels(const conv_request& request, conv_geometry& geometry) {
  const index_t inputs = request.input.c;
  if (request.outputs < 1) {
    return {errc::invalid_problem,
            "{}: it is {}, but must be at least 1",
            {request.channelwise ? "multiplier" : "outputs", request.outputs}};
  }
  geometry.groups = request.channelwise ? inputs : request.groups;
  geometry.output.c = (checked(request.outputs) * (request.channelwise ? inputs : 1)).value();
  if (request.channelwise) return {};
  if (request.groups >= 1 && inputs % request.groups == 0 &&
      request.outputs % request.groups == 0) {
    return {};
  }
  return {errc::invalid_problem,
          "groups: it is {}, but must divide the {} input and {} output channels",
          {request.groups, inputs, request.outputs}};
}

struct axis_request {
  const char* name;
  index_t input;
  index_t window;
  index_t stride;
  index_t dilation;
  index_t before;
  index_t after;
};

inline status resolve_axis(const axis_request& axis, index_t& output) {
  if (lesser(axis.before, axis.after) < 0 || greater(axis.before, axis.after) > geometry_limit) {
    return {errc::invalid_problem,
            "padding: it is {} and {} along the {}, but must be in [0, {}]",
            {axis.before, axis.after, axis.name, geometry_limit}};
  }
  const index_t extent = (checked(axis.window - 1) * axis.dilation + 1).value();
  const index_t padded = axis.input + axis.before + axis.after;
  if (extent > padded) {
    return {errc::invalid_problem,
            "window: it spans {} along the {}, but the input has only {} with its padding",
            {extent, axis.name, padded}};
  }
  output = ((padded - extent) / axis.stride) + 1;
  return {};
}

inline status check_activation(const activation& wanted, conv_role role, dtype dst) {
  using kind = activation::kind;
  if (wanted.function == kind::identity) return {};
  const char* fault = nullptr;
  if (wanted.function > kind::silu) {
    fault = "its function is unknown";
  } else if (role != conv_role::forward) {
    fault = "a gradient has none";
  } else if (wanted.function == kind::clamp && !(wanted.low <= wanted.high)) {
    fault = "a clamp needs low <= high, and neither may be NaN";
  } else if (dst.is_quantized() && wanted.function > kind::hard_swish) {
    fault = "sigmoid and silu need a float output";
  } else if (!dst.is_quantized() && !dst.is_float() && wanted != relu::value) {
    fault = "an integer output takes identity or relu";
  }
  if (fault == nullptr) return {};
  return {errc::invalid_problem, "activation: {}", {fault}};
}

// Apart from `resolve_conv`, so that a program with float kernels alone does not carry it.
[[gnu::noinline]] inline status resolve_quantization(conv_spec& spec) {
  const quantization given = spec.quantization;
  const auto [src, weights, dst] = spec.key.types;
  if (given.rounding > rounding::megdnn) return {errc::invalid_problem, "rounding: it is unknown"};
  if (auto valid = check_quantizer("quantization.src", given.src, src); !valid) return valid;
  if (weights == qs8{} && given.filter.zero_point != 0) {
    return {errc::invalid_problem,
            "quantization.filter: the zero point is {}, but qs8 weights have none",
            {given.filter.zero_point}};
  }
  // A scale that is left out has a meaning for these: per-channel scales, the sum's scale, unused.
  const auto check_optional = [](const char* name, const quantizer& codes, dtype type) {
    return is_left_out(codes.scale) ? check_zero_point(name, codes.zero_point, type)
                                    : check_quantizer(name, codes, type);
  };
  if (auto valid = check_optional("quantization.filter", given.filter, weights); !valid)
    return valid;
  if (auto valid = check_optional("quantization.bias_scale", {given.bias_scale}, qs32{}); !valid) {
    return valid;
  }
  spec.quantization.rounding = given.rounding.value_or(rounding::nearest_even);
  if (!dst.is_quantized()) {
    spec.quantization.dst = spec.quantization.residual = {};
    spec.quantization.bias_scale = 0;
    return {};
  }
  if (auto valid = check_optional("quantization.residual", given.residual, dst); !valid)
    return valid;
  return dst.bits() == 32 ? check_optional("quantization.dst", given.dst, dst)
                          : check_quantizer("quantization.dst", given.dst, dst);
}

[[gnu::noinline]] inline status resolve_conv(conv_request request, const conv_request& fixed,
                                             conv_spec& spec) {
  if (auto options = settle_options(request, fixed); !options) return options;
  if (auto input = check_shape("input", request.input); !input) return input;
  const auto& [input, outputs, groups, window, stride, dilation, pad, flip, channelwise,
               per_position, wanted, quantized] = request;
  conv_geometry& geometry = spec.geometry;
  geometry = {input, {input.n}, window, stride, dilation, pad, groups, flip};
  if (auto channels = resolve_channels(request, geometry); !channels) return channels;
  const axis_request down{"height", input.h, window.h, stride.h, dilation.h, pad.top, pad.bottom};
  if (auto rows = resolve_axis(down, geometry.output.h); !rows) return rows;
  const axis_request across{"width", input.w, window.w, stride.w, dilation.w, pad.left, pad.right};
  if (auto columns = resolve_axis(across, geometry.output.w); !columns) return columns;
  if (auto output = check_shape("output", geometry.output); !output) return output;

  spec.per_position = per_position;
  filter_shape& filter = spec.filter;
  filter = {geometry.output.c, geometry.group_inputs(), window.h, window.w};
  if (per_position) filter.positions = {geometry.output.h, geometry.output.w};
  constexpr index_t block_slack = 16;  // Formats and packing round channels up by less than this.
  if ((checked(filter.outputs + block_slack) * (filter.inputs + block_slack) * filter.h * filter.w *
       filter.positions.h * filter.positions.w)
          .overflowed()) {
    return {errc::overflow,
            "filter: {} outputs of {} inputs by {}x{} overflow its size",
            {filter.outputs, filter.inputs, filter.h, filter.w}};
  }

  if (wanted) spec.activation = {wanted->function};
  if (wanted && wanted->function == activation::kind::clamp) spec.activation = *wanted;
  spec.quantization = quantized;  // Checked later, by the kernels that have a use for it.
  return check_activation(spec.activation, spec.role, spec.key.types.dst);
}

}  // namespace opkiln::detail
