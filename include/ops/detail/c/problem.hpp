// From the C interface's one problem to an operator's own.
#pragma once

#include <ops/c/types.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include <ops/activation.hpp>
#include <ops/quantization.hpp>
#include <ops/status.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

// True when a field of a C struct is left out.
template <class Field>
bool is_zero(const Field& field) {
  std::byte any{};
  for (const std::byte each : std::as_bytes(std::span(&field, 1))) any |= each;
  return any == std::byte{};
}

inline shape from_c(const opkiln_shape& size) { return {size.n, size.c, size.h, size.w}; }
inline size2 from_c(const opkiln_size2& size) {
  return is_zero(size) ? size2{} : size2{size.h, size.w};
}
inline quantizer from_c(const opkiln_quantizer& codes) { return {codes.scale, codes.zero_point}; }

// A number that is out of range stays so, for validation to refuse.
template <class Enum>
Enum enum_from_c(std::int32_t number) {
  return static_cast<Enum>(number < 0 || number > 255 ? 255 : number);
}

inline activation from_c(const opkiln_activation& f) {
  if (f.function == OPKILN_RELU) return relu{};
  if (f.function == OPKILN_RELU6) return relu6{};
  if (f.function == OPKILN_CLAMP) return clamp(f.low, f.high);
  return {enum_from_c<activation::kind>(f.function)};
}

inline quantization from_c(const opkiln_quantization& q) {
  return {from_c(q.src),      from_c(q.filter), from_c(q.dst),
          from_c(q.residual), q.bias_scale,     enum_from_c<rounding>(q.rounding)};
}

template <class Value>
std::span<const Value> list_from_c(const Value*& first, std::size_t& count) {
  return {std::exchange(first, nullptr), std::exchange(count, 0)};
}

// The first field that no operator has taken, or null.
inline const char* field_left(const opkiln_problem& rest) {
  const struct {
    const char* name;
    bool is_left;
  } fields[]{{"outputs", rest.outputs != 0},  // NOLINT(*-avoid-c-arrays): of a nameless type
             {"groups", rest.groups != 0},
             {"multiplier", rest.multiplier != 0},
             {"window", !is_zero(rest.window)},
             {"stride", !is_zero(rest.stride)},
             {"dilation", !is_zero(rest.dilation)},
             {"padding", !is_zero(rest.padding)},
             {"flip", rest.flip != 0},
             {"rotation", rest.rotation != 0},
             {"activation", !is_zero(rest.activation)},
             {"quantization", !is_zero(rest.quantization)},
             {"channels", rest.channels != nullptr || rest.channel_count != 0},
             {"scale", rest.scale != nullptr || rest.scale_count != 0},
             {"offset", rest.offset != nullptr || rest.offset_count != 0},
             {"other_input", !is_zero(rest.other_input)},
             {"other", !is_zero(rest.other)},
             {"counts_padding", rest.counts_padding != 0},
             {"expanded", rest.expanded != 0},
             {"expand", !is_zero(rest.expand)},
             {"depthwise", !is_zero(rest.depthwise)},
             {"output_padding", !is_zero(rest.output_padding)}};
  for (const auto& [name, is_left] : fields) {
    if (is_left) return name;
  }
  return nullptr;
}

// Moves each field that the operator has out of `rest`.
template <class Problem>
void take_problem(opkiln_problem& rest, Problem& to) {
  const auto take = []<class Field>(Field& field) { return std::exchange(field, Field{}); };
  const auto take_count = [&](index_t& field) { return field == 0 ? 1 : take(field); };
  to.input = from_c(rest.input);
  if constexpr (requires { to.outputs; }) to.outputs = take(rest.outputs);
  if constexpr (requires { to.groups; }) to.groups = take_count(rest.groups);
  if constexpr (requires { to.multiplier; }) to.multiplier = take_count(rest.multiplier);
  if constexpr (requires { to.window; }) to.window = from_c(take(rest.window));
  if constexpr (requires { to.stride; }) to.stride = from_c(take(rest.stride));
  if constexpr (requires { to.dilation; }) to.dilation = from_c(take(rest.dilation));
  if constexpr (requires { to.padding; }) {
    const auto [top, left, bottom, right] = take(rest.padding);
    to.padding = {top, left, bottom, right};
  }
  if constexpr (requires { to.output_padding; })
    to.output_padding = from_c(take(rest.output_padding));
  if constexpr (requires { to.flip; }) to.flip = take(rest.flip) != 0;
  if constexpr (requires { to.rotation; }) {
    to.rotation = enum_from_c<typename decltype(to.rotation)::value_type>(take(rest.rotation));
  }
  if constexpr (requires { to.activation; }) to.activation = from_c(take(rest.activation));
  if constexpr (requires { to.quantization; }) to.quantization = from_c(take(rest.quantization));
  if constexpr (requires { to.channels; }) {
    to.channels = list_from_c(rest.channels, rest.channel_count);
    to.scale = list_from_c(rest.scale, rest.scale_count);
    to.offset = list_from_c(rest.offset, rest.offset_count);
  }
  if constexpr (requires { to.src; }) to.src = from_c(take(rest.quantization.src));
  if constexpr (requires { to.dst; }) to.dst = from_c(take(rest.quantization.dst));
  if constexpr (requires { to.other; }) {
    to.other_input = from_c(take(rest.other_input));
    to.other = from_c(take(rest.other));
  }
  if constexpr (requires { to.counts_padding; }) to.counts_padding = take(rest.counts_padding) != 0;
  [[maybe_unused]] const auto take_stage = [&](opkiln_inner_stage& field, auto& stage) {
    const opkiln_inner_stage given = take(field);
    stage = {from_c(given.activation), from_c(given.filter), from_c(given.dst)};
  };
  if constexpr (requires { to.depthwise; }) take_stage(rest.depthwise, to.depthwise);
  if constexpr (requires { to.expand; }) {
    to.expanded = take(rest.expanded);
    take_stage(rest.expand, to.expand);
  }
}

template <class Problem>
bool read_problem(const char* name, opkiln_problem given, Problem& problem, status& error) {
  if ((given.channels == nullptr) != (given.channel_count == 0) ||
      (given.scale == nullptr) != (given.scale_count == 0) ||
      (given.offset == nullptr) != (given.offset_count == 0)) {
    return refuse(error, errc::invalid_problem,
                  "channels, scale and offset: each needs both its pointer and its count");
  }
  take_problem(given, problem);
  const char* const left = field_left(given);
  return left == nullptr || refuse(error, errc::invalid_problem,
                                   "{}: {} has no such field, so leave it zero", left, name);
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
