// Checking a filter and a bias, packing them, and recognising packed weights again.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include <ops/detail/base/bits.hpp>
#include <ops/detail/base/hash.hpp>
#include <ops/detail/conv/spec.hpp>
#include <ops/detail/conv/tflite.hpp>
#include <ops/detail/core/check_tensor.hpp>
#include <ops/detail/core/overlap.hpp>
#include <ops/detail/core/quantizer.hpp>
#include <ops/weights.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

// In the order of its fields.
[[gnu::always_inline]] inline index_t extent_of(const filter_shape& size, std::size_t i) {
  index_t extent = 0;
  __builtin_memcpy(&extent, reinterpret_cast<const std::byte*>(&size) + (i * sizeof extent),
                   sizeof extent);
  return extent;
}

// Checks a filter, or a filter's gradient, and gives its bytes and its order.
inline bool check_filter(const conv_spec& spec, const any_const_filter& given, byte_range& bytes,
                         filter_indexer& position, status& error) {
  const dtype type = given.dtype;
  static constexpr std::array names{"outputs", "inputs", "h", "w", "positions.h", "positions.w"};
  static_assert(sizeof(filter_shape) == names.size() * sizeof(index_t));
  for (std::size_t i = 0; i < names.size(); ++i) {
    const index_t has = extent_of(given.shape, i);
    const index_t needs = extent_of(spec.filter, i);
    if (has != needs) {
      return refuse(error, errc::invalid_tensor,
                    "filter: its shape has {} = {}, but the plan needs {}", names[i], has, needs);
    }
  }
  if (given.format > filter_format::local ||
      (given.format == filter_format::local) != spec.per_position) {
    return refuse(error, errc::invalid_tensor, "filter: {} needs {} filter_format::local",
                  spec.name, spec.per_position ? "the format" : "a format other than");
  }
  position = {given.shape, given.format};
  bytes = {given.data, static_cast<index_t>(position.elements()) * (type.bits() / 8)};
  return check_address("filter", given.data, type, error);
}

inline constexpr const char* not_one_per_channel = "{}: it has {} {}, but there are {} channels";

inline bool check_bias(const any_const_bias& given, index_t channels, byte_range& bytes,
                       status& error) {
  const dtype type = given.dtype;
  if (given.size != static_cast<std::size_t>(channels)) {
    return refuse(error, errc::invalid_tensor, not_one_per_channel, "bias", given.size, "values",
                  channels);
  }
  bytes = {given.data, channels * (type.bits() / 8)};
  return check_address("bias", given.data, type, error);
}

// A scale that must be the sum's may differ from it by the rounding of whoever computed it.
inline bool is_sum_scale(float given, float src_scale, float filter_scale) {
  if (is_left_out(given)) return true;
  constexpr std::int32_t margin = (1 << 30) / 100000;
  const tflite_multiplier ratio(src_scale, filter_scale, given);
  if (ratio.shift != 0 && ratio.shift != 1) return false;
  const std::int32_t excess = (ratio.mantissa >> (1 - ratio.shift)) - (1 << 30);
  return excess > -margin && excess < margin;
}

// What is wrong with one channel's scale, or null.
template <bool UsesFloats>
const char* scale_mismatch(const conv_spec& spec, float scale) {
  const quantization& codes = spec.quantization;
  if (!UsesFloats || codes.rounding == rounding::tflite) {
    const tflite_multiplier merged(codes.src.scale, scale, codes.dst.scale);
    if (merged.shift > tflite_multiplier::largest_shift) return "the multiplier is 2^30 or more";
  } else if (spec.key.types.dst.bits() == 8 &&
             !is_finite(codes.src.scale * scale / codes.dst.scale)) {
    return "dst.scale is so small that the multiplier is infinite";
  }
  if (UsesFloats && spec.key.types.dst == qs32{} &&
      !is_sum_scale(codes.dst.scale, codes.src.scale, scale))
    return "dst.scale is not the input's scale times the filter's";
  if (is_sum_scale(codes.bias_scale, codes.src.scale, scale)) return nullptr;
  return "bias_scale is not the input's scale times the filter's";
}

template <bool UsesFloats>
bool check_filter_scales(const conv_spec& spec, std::span<const float> scales, status& error) {
  const float& shared = spec.quantization.filter.scale;
  if (scales.empty() == is_left_out(shared)) {
    return refuse(error, errc::invalid_tensor,
                  "filter: give either quantization.filter's scale or one per channel");
  }
  if (scales.empty()) {
    scales = {&shared, 1};
  } else if (spec.role != conv_role::forward) {
    return refuse(error, errc::invalid_tensor, "{}: a gradient has none", "filter.scales");
  } else if (std::ssize(scales) != spec.filter.outputs) {
    return refuse(error, errc::invalid_tensor, not_one_per_channel, "filter", scales.size(),
                  "scales", spec.filter.outputs);
  }
  for (std::size_t c = 0; c < scales.size(); ++c) {
    const float factor = UsesFloats ? spec.quantization.src.scale * scales[c] : scales[c];
    if (const char* const fault = scale_fault(factor)) {
      return refuse(error, errc::invalid_tensor,
                    "filter: the scale of channel {}, times the input's, is {}", c, fault);
    }
    if (const char* const fault = scale_mismatch<UsesFloats>(spec, scales[c]))
      return refuse(error, errc::invalid_problem, "quantization: in channel {}, {}", c, fault);
  }
  return true;
}

// Weights that have passed their checks, and the memory that they occupy.
struct checked_weights {
  plain_weights plain{};
  byte_range filter{};
  byte_range bias{};
  byte_range scales{};
};

// A kernel set's plan calls this first. `check_weights` takes it for granted.
[[gnu::noinline]] inline bool check_kinds(const conv_spec& spec, const any_const_filter& filter,
                                          const any_const_bias& bias, status& error) {
  return check_planned(spec.run != nullptr, error) &&
         check_kind("filter", filter.dtype, spec.key.types.weights, filter.space,
                    spec.key.backend.space(), error) &&
         (bias.size == 0 || spec.role != conv_role::forward ||
          check_kind("bias", bias.dtype, spec.bias_type(), {}, {}, error));
}

[[gnu::noinline]] inline bool check_weights(const conv_spec& spec, const any_const_filter& filter,
                                            const any_const_bias& bias, checked_weights& weights,
                                            status& error) {
  if (!check_planned(spec.run != nullptr, error) ||
      !check_filter(spec, filter, weights.filter, weights.plain.position, error)) {
    return false;
  }
  weights.plain.filter = filter.data;
  if (spec.check_scales != nullptr) {
    if (!spec.check_scales(spec, filter.scales, error)) return false;
    if (!filter.scales.empty()) weights.plain.scales = filter.scales.data();
    weights.scales = {filter.scales.data(), static_cast<index_t>(filter.scales.size_bytes())};
  } else if (!filter.scales.empty()) {
    return refuse(error, errc::invalid_tensor, "filter: {} takes no scales", filter.dtype.name());
  }
  if (bias.size == 0) return true;
  if (spec.role != conv_role::forward)
    return refuse(error, errc::invalid_tensor, "{}: a gradient has none", "bias");
  weights.plain.bias = bias.data;
  return check_bias(bias, spec.filter.outputs, weights.bias, error);
}

[[gnu::cold, gnu::noinline]] constexpr packed_header header_of(const conv_spec& spec) {
  const kernel_key& key = spec.key;
  const filter_shape& size = spec.filter;
  const quantization& q = spec.quantization;
  const conv_geometry& g = spec.geometry;
  // What else decides the order of the packed taps.
  const std::uint32_t tap_order =
      g.is_transposed ? hash_numbers({g.stride.h, g.stride.w, g.dilation.h, g.dilation.w})
                      : std::uint32_t{g.flip};
  const auto word = [](auto value) { return bits_as<std::int32_t>(value); };
  return {.kernel = hash_numbers({word(hash_name(spec.name)), word(key.types.src.id()),
                                  word(key.types.weights.id()), word(key.types.dst.id()),
                                  word(key.layout.src.id()), word(key.backend.id())}) +
                    spec.winograd_tile,
          .isa = hash_name(spec.isa) + (spec.is_compact ? 1 : 0),
          .filter = hash_numbers({size.outputs, size.inputs, size.h, size.w, size.positions.h,
                                  size.positions.w, g.groups, word(tap_order)}),
          .codes = hash_numbers({word(q.src.scale), q.src.zero_point, word(q.filter.scale),
                                 q.filter.zero_point, word(q.dst.scale),
                                 static_cast<int>(q.rounding.value_or(rounding::nearest_even))})};
}

constexpr index_t table_area(const conv_spec& spec) {
  return spec.table_bytes.in_whole_cache_lines().value();
}

constexpr index_t packed_size(const conv_spec& spec) {
  return cache_line + table_area(spec) + spec.filter_bytes.value();
}

// Writes the table at `area` and, unless the plain filter serves, the filter after it.
[[gnu::noinline]] inline bool pack_into(const conv_spec& spec, const plain_weights& weights,
                                        std::byte* area, stream_ref stream, status& error) {
  std::byte* const filter = area + table_area(spec);
  if (spec.device != nullptr) {
    error = spec.pack_on_device(spec, weights, area, filter, stream);
    return static_cast<bool>(error);
  }
  const index_t bytes = filter - area + (spec.reads_plain_filter ? 0 : spec.filter_bytes.value());
  if (bytes == 0) return true;
  std::memset(area, 0, static_cast<std::size_t>(bytes));
  spec.pack(spec, weights, area, filter);
  return true;
}

// The packed weights start at the storage's first whole cache line.
inline bool check_storage(std::span<std::byte> storage, index_t packed_bytes, status& error) {
  const index_t needed = packed_bytes + cache_line - 1;
  return storage.size() >= static_cast<std::size_t>(needed) ||
         refuse(error, errc::short_buffer,
                "storage: it has {} bytes, but the packed weights need {}", storage.size(), needed);
}

[[gnu::cold, gnu::noinline]] inline result<packed_weights> pack_weights(
    const conv_spec& spec, const packed_header& header, const any_const_filter& filter,
    const any_const_bias& bias, std::span<std::byte> storage, stream_ref stream) {
  const index_t size = packed_size(spec);
  std::byte* const first = align_to_cache_line(storage.data());
  checked_weights weights{};
  status error;
  const bool packed = check_weights(spec, filter, bias, weights, error) &&
                      check_storage(storage, size, error) &&
                      check_disjoint(1,
                                     {{"storage", byte_range{first, size}},
                                      {"filter", weights.filter},
                                      {"bias", weights.bias},
                                      {"scales", weights.scales}},
                                     error) &&
                      pack_into(spec, weights.plain, first + cache_line, stream, error);
  if (packed && spec.reads_plain_filter) {
    error = copy_bytes(spec.device, first + cache_line + table_area(spec), filter.data,
                       weights.filter.bytes, stream);
  }
  if (!error) return error;
  const std::span<const std::byte> bytes(first, static_cast<std::size_t>(size));
  if (spec.device != nullptr) return packed_weights(bytes, {header, true, bias.size != 0});
  std::memset(first, 0, cache_line);
  std::memcpy(first, &header, sizeof header);
  return packed_weights(bytes);
}

inline bool check_packed(const conv_spec& spec, const packed_header& needed,
                         const packed_weights& weights, status& error) {
  const std::span<const std::byte> bytes = weights.bytes();
  if (bytes.size() < cache_line)
    return refuse(error, errc::wrong_weights, "weights: they were never packed");
  const bool on_device = spec.device != nullptr;
  packed_header found = label_of(weights).header;
  if (!on_device && !label_of(weights).on_device) std::memcpy(&found, bytes.data(), sizeof found);
  const char* const other = label_of(weights).on_device != on_device ? "kernel's memory"
                            : found.kernel != needed.kernel          ? "kernel"
                            : found.isa != needed.isa                ? "instruction set"
                            : found.filter != needed.filter
                                ? "filter shape, groups, flip, stride or dilation"
                            : found.codes != needed.codes ? "quantization"
                                                          : nullptr;
  if (other != nullptr)
    return refuse(error, errc::wrong_weights, "weights: they were packed for another {}", other);
  if (bytes.size() < static_cast<std::size_t>(packed_size(spec))) {
    return refuse(error, errc::wrong_weights,
                  "weights: they have {} bytes of the {} that were packed", bytes.size(),
                  packed_size(spec));
  }
  return check_address("weights", bytes.data(), f32{}, error);
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
