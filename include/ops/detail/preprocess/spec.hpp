// Validating a problem of `preprocess`, and each frame. A backend's target has
//   preprocess_entry_of(target, preprocess_op<Element, Reading>, spec)
#pragma once

#include <cstdint>

#include <ops/detail/core/check_tensor.hpp>
#include <ops/detail/core/tasks.hpp>
#include <ops/detail/preprocess/geometry.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

// From a sum to an output: (sum - mean) * scale for a float, and for a code
// (line * multiplier + offset) >> shift, where `line` is the sum with `line_bits`.
struct channel_finish {
  int level = 0;  // Which of a pixel's.
  std::int32_t fill = 0;
  float mean = 0;
  float scale = 0;
  std::int32_t multiplier = 0;
  std::int32_t offset = 0;
  int shift = 0;
};

struct preprocess_spec {
  preprocess_problem problem{};
  shape output{};
  format_facts format{};
  pixel_reading reading{};
  yuv_matrix matrix{};
  channel_finish channels[3]{};
  std::int32_t zero_point = 0;
};

OPKILN_HOST_DEVICE inline const std::uint8_t* row_in(const frame_plane (&planes)[3], int plane,
                                                     std::int32_t y) {
  return planes[plane].data + ((plane > 0 ? y / 2 : y) * planes[plane].row_bytes);
}

struct preprocess_call {
  const preprocess_spec& spec;
  frame_plane planes[3]{};
  frame_geometry geometry{};
  tensor dst{};
  worker_set workers{};

  [[nodiscard]] const std::uint8_t* row(int plane, std::int32_t y) const {
    return row_in(planes, plane, y);
  }
};

struct preprocess_entry {
  void (*run)(const preprocess_call&) = nullptr;
  workspace_needs workspace{};
};

template <class Element, pixel_reading Reading>
struct preprocess_op {};

// A constant plan's errors have no text, which would be linked.
using detail::refuse;
template <class... Values>
[[gnu::always_inline]] constexpr bool refuse(errc& error, errc code, const char* /*text*/,
                                             Values... /*values*/) {
  error = code;
  return false;
}

// With the most fractional bits at which the product and the offset each fit into 30.
constexpr bool fix_in_integers(float mean, float step, std::int32_t zero_point,
                               channel_finish& finish) {
  const auto is_within = [](float value, float limit) { return -limit < value && value < limit; };
  for (finish.shift = 24; finish.shift >= 14; --finish.shift) {
    const auto one = static_cast<float>(std::int32_t{1} << finish.shift);
    const float multiplier = one / (1 << line_bits) / step;
    const float offset = (static_cast<float>(zero_point) + 0.5F - (mean / step)) * one;
    if (!is_within(multiplier, 0x1p15F) || !is_within(offset, 0x1p30F)) continue;
    finish.multiplier = static_cast<std::int32_t>(multiplier + (multiplier < 0 ? -0.5F : 0.5F));
    finish.offset = static_cast<std::int32_t>(offset);
    return true;
  }
  return false;
}

constexpr bool resolve_channels(dtype type, preprocess_spec& spec, status& error) {
  const preprocess_problem& given = spec.problem;
  const auto is_usual = [](float value) { return 0x1p-60F < value && value < 0x1p60F; };
  const bool is_quantized = type == qs8{} || type == qa8{};
  const quantizer codes = is_quantized ? given.dst : quantizer{1, 0};
  if (!is_usual(codes.scale) || codes.zero_point < (is_quantized ? type.lowest() : 0) ||
      codes.zero_point > (is_quantized ? type.highest() : 0)) {
    return refuse(error, errc::invalid_problem,
                  "dst: it needs a positive scale, and a zero point among the codes");
  }
  spec.zero_point = codes.zero_point;
  for (unsigned c = 0; c < static_cast<unsigned>(spec.output.c); ++c) {
    const float mean = given.mean[c];
    const float deviation = given.deviation[c];
    const bool is_finite = -0x1p60F < mean && mean < 0x1p60F;
    if (!is_finite || !is_usual(deviation < 0 ? -deviation : deviation)) {
      return refuse(error, errc::invalid_problem,
                    "channel {}: its mean and deviation must be finite, and the latter not 0", c);
    }
    channel_finish& finish = spec.channels[c];
    finish.level = static_cast<int>(given.channels == channel_order::bgr ? 2 - c : c);
    finish.fill = std::int32_t{given.fill[c]} << sum_bits;
    finish.mean = mean * (1 << sum_bits);
    finish.scale = 1.0F / (1 << sum_bits) / deviation;
    if (!type.is_float() &&
        !fix_in_integers(mean, deviation * codes.scale, codes.zero_point, finish)) {
      return refuse(error, errc::invalid_problem,
                    "channel {}: a level would be over 256 codes, or the mean over 65536", c);
    }
  }
  return true;
}

constexpr bool check_geometry(const preprocess_problem& given, status& error) {
  if (given.format > pixel_format::grey || given.color_space > color_space::bt709_full ||
      given.rotation.value_or(rotation::half) > rotation::half || given.sampling > sampling::area ||
      given.fit > fit::center_crop || given.channels > channel_order::grey)
    return refuse(error, errc::invalid_problem, "an enum has a value that is unknown");
  for (const size2* each : {&given.frame, &given.output}) {
    if (lesser(each->h, each->w) >= 1 && greater(each->h, each->w) <= longest_side) continue;
    return refuse(error, errc::invalid_problem, "{}: its height and width must be in [1, {}]",
                  each == &given.frame ? "frame" : "output", longest_side);
  }
  return true;
}

[[gnu::cold]] constexpr result<preprocess_spec> resolve_preprocess(const preprocess_problem& given,
                                                                   dtype type) {
  status error;
  if (!check_geometry(given, error)) return error;
  const bool is_grey = given.channels == channel_order::grey;
  preprocess_spec spec{
      given, {1, is_grey ? 1 : 3, given.output.h, given.output.w}, facts_of(given.format)};
  spec.reading = spec.format.reading;
  if (is_grey) {
    spec.reading = spec.reading == pixel_reading::packed_rgb ? pixel_reading::grey_of_rgb
                                                             : pixel_reading::luma;
  }
  spec.matrix =
      matrix_of(given.format == pixel_format::grey ? color_space::bt601_full : given.color_space);
  if (!resolve_channels(type, spec, error)) return error;
  return spec;
}

template <class Error>
constexpr bool settle_crop(size2 whole, rectangle& crop, Error& error) {
  if (crop == rectangle{}) crop = {0, 0, whole.w, whole.h};
  const auto fits = [](index_t first, index_t count, index_t extent) {
    return first >= 0 && count >= 1 && first <= extent && count <= extent - first;
  };
  return (fits(crop.x, crop.width, whole.w) && fits(crop.y, crop.height, whole.h)) ||
         refuse(error, errc::invalid_tensor,
                "crop: {} wide and {} high at x = {}, y = {} is empty, or leaves the frame",
                crop.width, crop.height, crop.x, crop.y);
}

// The call has its output and its workers already.
template <class Error>
bool take_frame(const frame& given, preprocess_call& call, Error& error) {
  const format_facts& format = call.spec.format;
  const size2 whole = call.spec.problem.frame;
  if (call.dst.range().intersects(call.workers.workspace))
    return refuse(error, errc::overlap, "dst overlaps the workspace in memory");
  const std::uint8_t* next = nullptr;
  for (int i = 0; i < format.planes; ++i) {
    auto& [data, row_bytes] = call.planes[i] = given.planes[i];
    const index_t least = bytes_in_row(format, i, whole.w);
    const index_t rows = i > 0 ? divide_up(whole.h, 2) : whole.h;
    if (data == nullptr && row_bytes == 0 && i > 0) {
      const index_t before = call.planes[i - 1].row_bytes * format.pair_bytes[i];
      row_bytes = greater(divide_up(before, format.pair_bytes[i - 1]), least);
    }
    if (data == nullptr) data = next;
    if (data == nullptr) return refuse(error, errc::invalid_tensor, "frame: its data is null");
    if (row_bytes == 0) row_bytes = least;
    if (row_bytes < least || (checked(row_bytes) * rows).overflowed()) {
      return refuse(error, errc::invalid_tensor,
                    "plane {}: its row_bytes are {}, but must be at least {} and not overflow", i,
                    row_bytes, least);
    }
    const byte_range own{data, ((rows - 1) * row_bytes) + least};
    if (own.intersects(call.dst.range()) || own.intersects(call.workers.workspace))
      return refuse(error, errc::overlap, "plane {} overlaps dst or the workspace in memory", i);
    if (i + 1 < format.planes && given.planes[i + 1].data == nullptr)
      next = data + (rows * row_bytes);
  }
  rectangle crop = given.crop;
  if (!settle_crop(whole, crop, error)) return false;
  call.geometry = geometry_of(call.spec.problem, crop);
  return true;
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
