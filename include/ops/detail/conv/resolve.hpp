// From a convolution's problem to its spec.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include <ops/detail/conv/spec.hpp>
#include <ops/detail/conv/tflite.hpp>
#include <ops/detail/core/check_tensor.hpp>
#include <ops/detail/core/kernel.hpp>
#include <ops/detail/core/quantizer.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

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

struct request_size {
  using member = size2 conv_request::*;  // Without a name, nvcc rewrites it into a warning.
  const char* name;
  member field;
};
inline constexpr std::array request_sizes{request_size{"window", &conv_request::window},
                                          request_size{"stride", &conv_request::stride},
                                          request_size{"dilation", &conv_request::dilation}};

constexpr bool settle_options(conv_request& request, const conv_request& fixed, status& error) {
  if (!settle_input(request.input, fixed.input, error)) return false;
  for (const auto& [name, field] : request_sizes) {
    size2& value = request.*field;
    if (!settle(value, fixed.*field)) {
      return refuse(error, errc::option_mismatch,
                    "{}: it is {}x{}, but the kernel's type fixes it at {}x{}", name, value.h,
                    value.w, (fixed.*field).h, (fixed.*field).w);
    }
    if (!value && field == &conv_request::window) {
      return refuse(error, errc::invalid_problem,
                    "window: give it in the problem or in the kernel's type");
    }
    if (!value) value = 1;
    if (lesser(value.h, value.w) < 1 || greater(value.h, value.w) > geometry_limit) {
      return refuse(error, errc::invalid_problem, "{}: it is {}x{}, but each must be in [1, {}]",
                    name, value.h, value.w, geometry_limit);
    }
  }
  const char* const differing =
      !settle(request.activation, fixed.activation)                         ? "activation"
      : !settle(request.quantization.rounding, fixed.quantization.rounding) ? "rounding"
                                                                            : nullptr;
  return differing == nullptr || refuse_option(error, differing);
}

constexpr bool resolve_channels(const conv_request& request, conv_geometry& geometry,
                                status& error) {
  const index_t inputs = request.input.c;
  if (request.outputs < 1) {
    return refuse(error, errc::invalid_problem, "{}: it is {}, but must be at least 1",
                  request.channelwise ? "multiplier" : "outputs", request.outputs);
  }
  geometry.groups = request.channelwise ? inputs : request.groups;
  geometry.output.c = (checked(request.outputs) * (request.channelwise ? inputs : 1)).value();
  if (request.channelwise) return true;
  if (request.groups >= 1 && inputs % request.groups == 0 &&
      request.outputs % request.groups == 0) {
    return true;
  }
  return refuse(error, errc::invalid_problem,
                "groups: it is {}, but must divide the {} input and {} output channels",
                request.groups, inputs, request.outputs);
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

[[gnu::always_inline]] constexpr axis_request height_of(const conv_request& r) {
  return {"height", r.input.h, r.window.h, r.stride.h, r.dilation.h, r.pad.top, r.pad.bottom};
}
[[gnu::always_inline]] constexpr axis_request width_of(const conv_request& r) {
  return {"width", r.input.w, r.window.w, r.stride.w, r.dilation.w, r.pad.left, r.pad.right};
}

[[gnu::always_inline]] constexpr bool check_padding(const axis_request& axis, status& error) {
  if (lesser(axis.before, axis.after) < 0 || greater(axis.before, axis.after) > geometry_limit) {
    return refuse(error, errc::invalid_problem,
                  "padding: it is {} and {} along the {}, but must be in [0, {}]", axis.before,
                  axis.after, axis.name, geometry_limit);
  }
  return true;
}

[[gnu::cold, gnu::noinline]] constexpr bool resolve_axis(const axis_request& axis, index_t& output,
                                                         status& error) {
  if (!check_padding(axis, error)) return false;
  const index_t extent = (checked(axis.window - 1) * axis.dilation + 1).value();
  const index_t padded = axis.input + axis.before + axis.after;
  if (extent > padded) {
    return refuse(error, errc::invalid_problem,
                  "window: it spans {} along the {}, but the input has only {} with its padding",
                  extent, axis.name, padded);
  }
  output = ((padded - extent) / axis.stride) + 1;
  return true;
}

constexpr bool check_activation(const activation& wanted, conv_role role, dtype dst,
                                status& error) {
  using kind = activation::kind;
  if (wanted.function == kind::identity) return true;
  const char* fault = nullptr;
  if (wanted.function > kind::hard_sigmoid) {
    fault = "its function is unknown";
  } else if (role != conv_role::forward) {
    fault = "a gradient has none";
  } else if (wanted.function == kind::clamp && !are_ordered(wanted.low, wanted.high)) {
    fault = "a clamp needs low <= high, and neither may be NaN";
  } else if (dst.is_quantized() && wanted.function > kind::hard_swish) {
    fault = "this one needs a float output";
  } else if (!dst.is_quantized() && !dst.is_float() && wanted != relu::value) {
    fault = "an integer output takes identity or relu";
  }
  if (fault == nullptr) return true;
  return refuse(error, errc::invalid_problem, "activation: {}", fault);
}

// Apart from `resolve_conv`, so that a program with float kernels alone does not carry it.
[[gnu::cold, gnu::noinline]] constexpr bool resolve_quantization(conv_spec& spec, status& error) {
  quantization& codes = spec.quantization;
  const auto [src, weights, dst] = spec.key.types;
  if (codes.rounding > rounding::tflite)
    return refuse(error, errc::invalid_problem, "{}: it is unknown", "rounding");
  if (!codes.rounding || (codes.rounding == rounding::tflite && dst.bits() != 8))
    codes.rounding = rounding::nearest_even;
  if (weights == qs8{} && codes.filter.zero_point != 0) {
    return refuse(error, errc::invalid_problem,
                  "quantization.filter: the zero point is {}, but qs8 weights have none",
                  codes.filter.zero_point);
  }
  // A scale that is left out has a meaning for these: per-channel scales, the sum's scale, unused.
  const auto check = [&](const char* name, quantizer given, dtype type, bool is_optional) {
    if (is_optional && is_left_out(given.scale)) given.scale = 1;
    return check_quantizer(name, given, type, error);
  };
  if (!check("quantization.src", codes.src, src, false) ||
      !check("quantization.filter", codes.filter, weights, true) ||
      !check("quantization.bias_scale", {codes.bias_scale}, src, true)) {
    return false;
  }
  if (!dst.is_quantized()) {
    codes.dst = codes.residual = {};
    codes.bias_scale = 0;
    return true;
  }
  if (!check("quantization.residual", codes.residual, dst, true) ||
      !check("quantization.dst", codes.dst, dst, dst.bits() == 32)) {
    return false;
  }
  if (codes.rounding != rounding::tflite) return true;
  spec.lowest_code = tflite_code(spec.activation.low, codes.dst, dst);
  spec.highest_code = tflite_code(spec.activation.high, codes.dst, dst);
  return (spec.activation.function <= activation::kind::clamp &&
          is_left_out(codes.residual.scale)) ||
         refuse(error, errc::invalid_problem,
                "rounding: tflite takes no hard_swish and no residual");
}

// All of the geometry but the output's height and width.
[[gnu::always_inline]] constexpr bool resolve_window(conv_request& request,
                                                     const conv_request& fixed,
                                                     conv_geometry& geometry, status& error) {
  if (!settle_options(request, fixed, error) || !check_shape("input", request.input, error))
    return false;
  const auto& [input, outputs, groups, window, stride, dilation, pad, flip, channelwise,
               per_position, wanted, quantized] = request;
  geometry = {input, {input.n}, window, stride, dilation, pad, groups, flip};
  return resolve_channels(request, geometry, error);
}

// What follows once the geometry is whole.
[[gnu::always_inline]] constexpr bool resolve_filter(const conv_request& request, conv_spec& spec,
                                                     status& error) {
  const conv_geometry& geometry = spec.geometry;
  if (!check_shape("output", geometry.output, error)) return false;
  spec.per_position = request.per_position;
  filter_shape& filter = spec.filter;
  filter = {geometry.output.c, geometry.group_inputs(), request.window.h, request.window.w};
  if (request.per_position) filter.positions = {geometry.output.h, geometry.output.w};
  constexpr index_t block_slack = 16;  // Formats and packing round channels up by less than this.
  checked elements = filter.outputs + block_slack;
  for (const index_t extent :
       {filter.inputs + block_slack, filter.h, filter.w, filter.positions.h * filter.positions.w}) {
    elements = elements * extent;
  }
  if (elements.overflowed()) {
    return refuse(error, errc::overflow,
                  "filter: {} outputs of {} inputs by {}x{} overflow its size", filter.outputs,
                  filter.inputs, filter.h, filter.w);
  }

  const std::optional<activation>& wanted = request.activation;
  if (wanted) spec.activation.function = wanted->function;
  if (wanted && wanted->function == activation::kind::clamp) spec.activation = *wanted;
  spec.quantization = request.quantization;  // Checked later, by the kernels that use it.
  return check_activation(spec.activation, spec.role, spec.key.types.dst, error);
}

[[gnu::cold, gnu::noinline]] constexpr bool resolve_conv(conv_request& request,
                                                         const conv_request& fixed, conv_spec& spec,
                                                         status& error) {
  return resolve_window(request, fixed, spec.geometry, error) &&
         resolve_axis(height_of(request), spec.geometry.output.h, error) &&
         resolve_axis(width_of(request), spec.geometry.output.w, error) &&
         resolve_filter(request, spec, error);
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
