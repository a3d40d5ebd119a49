// Checking a filter and a bias, packing them, and recognising packed weights again.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include <ops/detail/conv/spec.hpp>
#include <ops/detail/hash.hpp>
#include <ops/detail/overlap.hpp>
#include <ops/detail/quantizer.hpp>
#include <ops/weights.hpp>

namespace opkiln::detail {

// Checks a filter, or a filter's gradient, and gives its bytes.
inline status check_filter(const conv_spec& spec, const any_const_filter& given, dtype type,
                           byte_range& bytes) {
  const memory space = spec.key.backend.space();
  if (auto kind = check_kind("filter", given.dtype, type, given.space, space); !kind) return kind;
  const filter_shape& has = given.shape;
  const filter_shape& needs = spec.filter;
  const struct {
    const char* name;
    index_t has;
    index_t needs;
  } extents[] = {
      {"outputs", has.outputs, needs.outputs},  // NOLINT(*-avoid-c-arrays): nameless type
      {"inputs", has.inputs, needs.inputs},
      {"h", has.h, needs.h},
      {"w", has.w, needs.w},
      {"positions.h", has.positions.h, needs.positions.h},
      {"positions.w", has.positions.w, needs.positions.w}};
  for (const auto& extent : extents) {
    if (extent.has != extent.needs) {
      return {errc::invalid_tensor,
              "filter: its shape has {} = {}, but the plan needs {}",
              {extent.name, extent.has, extent.needs}};
    }
  }
  if (given.format > filter_format::local ||
      (given.format == filter_format::local) != spec.per_position) {
    return {errc::invalid_tensor,
            "filter: {} needs {} filter_format::local",
            {spec.name, spec.per_position ? "the format" : "a format other than"}};
  }
  bytes = {given.data,
           static_cast<index_t>(filter_elements(needs, given.format)) * type.bits() / 8};
  return check_address("filter", given.data, type);
}

inline status check_bias(const char* name, const any_const_bias& given, dtype type,
                         index_t channels, byte_range& bytes) {
  if (auto kind = check_kind(name, given.dtype, type, {}, {}); !kind) return kind;
  if (given.size != static_cast<std::size_t>(channels)) {
    return {errc::invalid_tensor,
            "{}: it has {} values, but there are {} channels",
            {name, given.size, channels}};
  }
  bytes = {given.data, channels * type.bits() / 8};
  return check_address(name, given.data, type);
}

// A scale that must be the sum's may differ from it by the rounding of whoever computed it.
inline bool is_sum_scale(float given, float sum_scale) {
  constexpr float margin = 1e-5F;
  const float ratio = given / sum_scale;
  return is_left_out(given) || (ratio > 1 - margin && ratio < 1 + margin);
}

inline status check_filter_scales(const conv_spec& spec, std::span<const float> scales) {
  const quantization& codes = spec.quantization;
  if (scales.empty() == is_left_out(codes.filter.scale)) {
    return {errc::invalid_tensor,
            scales.empty()
                ? "filter: the scale in quantization.filter is zero, and it has none per channel"
                : "filter: it has per-channel scales, so leave out quantization.filter's scale"};
  }
  if (!scales.empty() && spec.role != conv_role::forward) {
    return {errc::invalid_tensor, "filter: a gradient takes one scale, not one per channel"};
  }
  if (!scales.empty() && scales.size() != static_cast<std::size_t>(spec.filter.outputs)) {
    return {errc::invalid_tensor,
            "filter: it has {} scales, but {} output channels",
            {scales.size(), spec.filter.outputs}};
  }
  for (index_t c = 0; c < greater(std::ssize(scales), 1); ++c) {
    const float sum_scale = spec.sum_scale(scales.empty() ? nullptr : scales.data(), c);
    if (const char* const fault = scale_fault(sum_scale)) {
      return {errc::invalid_tensor,
              "filter: the scale of channel {}, times the input's, is {}",
              {c, fault}};
    }
    if (spec.key.types.dst.bits() == 8 && !is_finite(sum_scale / codes.dst.scale)) {
      return {errc::invalid_problem,
              "quantization.dst: the scale is so small that channel {}'s multiplier is infinite",
              {c}};
    }
    const bool dst_differs =
        spec.key.types.dst == qs32{} && !is_sum_scale(codes.dst.scale, sum_scale);
    if (dst_differs || !is_sum_scale(codes.bias_scale, sum_scale)) {
      return {errc::invalid_problem,
              "quantization.{}: it must be the input's scale times the filter's, in channel {} too",
              {dst_differs ? "dst.scale" : "bias_scale", c}};
    }
  }
  return {};
}

// Weights that have passed their checks, and the memory that they occupy.
struct checked_weights {
  plain_weights plain;
  byte_range filter;
  byte_range bias;
  byte_range scales;
};

inline status check_weights(const conv_spec& spec, const any_const_filter& filter,
                            const any_const_bias& bias, checked_weights& weights) {
  if (auto valid = check_filter(spec, filter, spec.key.types.weights, weights.filter); !valid) {
    return valid;
  }
  weights.plain = {filter.data, {filter.shape, filter.format}};
  if (spec.check_scales != nullptr) {
    if (auto valid = spec.check_scales(spec, filter.scales); !valid) return valid;
    if (!filter.scales.empty()) weights.plain.scales = filter.scales.data();
    weights.scales = {filter.scales.data(), static_cast<index_t>(filter.scales.size_bytes())};
  } else if (!filter.scales.empty()) {
    return {errc::invalid_tensor,
            "filter: it has scales, but {} is not quantized",
            {filter.dtype.name()}};
  }
  if (bias.size == 0) return {};
  if (spec.role != conv_role::forward) return {errc::invalid_tensor, "bias: a gradient has none"};
  weights.plain.bias = bias.data;
  return check_bias("bias", bias, spec.bias_type(), spec.filter.outputs, weights.bias);
}

inline packed_header header_of(const conv_spec& spec) {
  const kernel_key& key = spec.key;
  const filter_shape& size = spec.filter;
  const quantization& q = spec.quantization;
  const auto bits = [](float scale) { return std::bit_cast<std::uint32_t>(scale); };
  return {
      .kernel = hash_numbers({hash_name(spec.name), key.types.src.id(), key.types.weights.id(),
                              key.types.dst.id(), key.layout.src.id(), key.backend.id()}),
      .isa = hash_name(spec.isa),
      .filter = hash_numbers({size.outputs, size.inputs, size.h, size.w, size.positions.h,
                              size.positions.w, spec.geometry.groups, spec.geometry.flip ? 1 : 0}),
      .codes = hash_numbers({bits(q.src.scale), q.src.zero_point, bits(q.filter.scale),
                             q.filter.zero_point, bits(q.dst.scale),
                             q.rounding == rounding::megdnn ? 1 : 0})};
}

inline index_t table_area(const conv_spec& spec) {
  return spec.table_bytes.in_whole_cache_lines().value();
}

inline index_t packed_size(const conv_spec& spec) {
  return cache_line + table_area(spec) + spec.filter_bytes.value();
}

// Writes the table at `area` and, unless the plain filter serves, the filter after it.
inline status pack_into(const conv_spec& spec, const plain_weights& weights, std::byte* area,
                        stream_ref stream) {
  if (spec.device != nullptr) {
    return spec.pack_on_device(spec, weights, area, area + table_area(spec), stream);
  }
  const index_t bytes =
      table_area(spec) + (spec.reads_plain_filter ? 0 : spec.filter_bytes.value());
  if (bytes == 0) return {};
  std::memset(area, 0, static_cast<std::size_t>(bytes));
  spec.pack(spec, weights, area, area + table_area(spec));
  return {};
}

[[gnu::noinline]] inline result<packed_weights> pack_weights(
    const conv_spec& spec, const packed_header& header, const any_const_filter& filter,
    const any_const_bias& bias, std::span<std::byte> storage, stream_ref stream) {
  if (spec.run == nullptr) return empty_plan();
  checked_weights weights;
  if (auto valid = check_weights(spec, filter, bias, weights); !valid) return valid;
  const index_t size = packed_size(spec);
  const index_t needed = size + cache_line - 1;
  if (storage.size() < static_cast<std::size_t>(needed)) {
    return status{errc::short_buffer,
                  "storage: it has {} bytes, but the packed weights need {}",
                  {storage.size(), needed}};
  }
  std::byte* const first = align_to_cache_line(storage.data());
  if (auto apart = check_disjoint(1, {{"storage", byte_range{first, size}},
                                      {"filter", weights.filter},
                                      {"bias", weights.bias},
                                      {"scales", weights.scales}});
      !apart) {
    return apart;
  }
  if (auto packed = pack_into(spec, weights.plain, first + cache_line, stream); !packed) {
    return packed;
  }
  if (spec.reads_plain_filter) {
    const status copied = copy_bytes(spec.device, first + cache_line + table_area(spec),
                                     filter.data, weights.filter.bytes, stream);
    if (!copied) return copied;
  }
  const std::span<const std::byte> bytes(first, static_cast<std::size_t>(size));
  if (spec.device != nullptr) return packed_weights(bytes, {header, true, bias.size != 0});
  std::memset(first, 0, cache_line);
  std::memcpy(first, &header, sizeof header);
  return packed_weights(bytes);
}

inline status check_packed(const conv_spec& spec, const packed_header& needed,
                           const packed_weights& weights) {
  const std::span<const std::byte> bytes = weights.bytes();
  if (bytes.size() < cache_line) return {errc::wrong_weights, "weights: they were never packed"};
  if (label_of(weights).on_device != (spec.device != nullptr)) {
    return {errc::wrong_weights, "weights: they were packed for another kernel's memory"};
  }
  packed_header found = label_of(weights).header;
  if (spec.device == nullptr) std::memcpy(&found, bytes.data(), sizeof found);
  const char* const other = found.kernel != needed.kernel   ? "kernel"
                            : found.isa != needed.isa       ? "instruction set"
                            : found.filter != needed.filter ? "filter shape, group count or flip"
                            : found.codes != needed.codes   ? "quantization"
                                                            : nullptr;
  if (other != nullptr)
    return {errc::wrong_weights, "weights: they were packed for another {}", {other}};
  if (bytes.size() < static_cast<std::size_t>(packed_size(spec))) {
    return {errc::wrong_weights,
            "weights: they have {} bytes of the {} that were packed",
            {bytes.size(), packed_size(spec)}};
  }
  return check_address("weights", bytes.data(), f32{});
}

}  // namespace opkiln::detail
