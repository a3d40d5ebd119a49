// What the microcontroller kernels share: the way from a sum to a code.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <ops/backend/cpu/isa/mcu.hpp>
#include <ops/backend/cpu/mcu/packing.hpp>
#include <ops/detail/base/bits.hpp>
#include <ops/detail/conv/spec.hpp>
#include <ops/detail/conv/tflite.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::mcu {

// A result that is rounded on its own, whatever the includer's -ffp-contract.
inline float fenced(float value) {
  asm("" : "+m"(value));
  return value;
}

// docs/quantization.md has the steps. The code lacks its zero point.
inline std::int32_t requantize_in_floats(const quantization& codes, const activation& f,
                                         std::int32_t sum, float sum_scale,
                                         const std::int8_t* residual) {
  const auto clamped = [](float v, float low, float high) {
    return v > high ? high : v > low ? v : low;
  };
  const bool divides_last = codes.rounding == rounding::megdnn;
  const float unit = divides_last ? 1 : codes.dst.scale;
  float v = fenced(static_cast<float>(sum) * (sum_scale / unit));
  if (residual != nullptr) {
    v += fenced(static_cast<float>(*residual - codes.residual.zero_point) *
                (codes.residual.scale / unit));
  }
  if (f.function == activation::kind::hard_swish) {
    v = fenced(fenced(v * clamped(fenced(v * unit) + 3, 0, 6)) * (1.0F / 6));
  } else if (v < f.low / unit || v > f.high / unit) {
    v = clamped(v, f.low / unit, f.high / unit);
  }
  v = clamped(divides_last ? v / codes.dst.scale : v,
              static_cast<float>(-128 - codes.dst.zero_point),
              static_cast<float>(127 - codes.dst.zero_point));
  constexpr float below_half = 0x1.fffffep-2F;
  constexpr float rounder = 0x1.8p23F;  // Adding it rounds ties to even.
  return static_cast<std::int32_t>(divides_last ? v + (v < 0 ? -below_half : below_half)
                                                : fenced(v + rounder) - rounder);
}

struct place {
  index_t n;
  index_t y;
  index_t x;
};

[[gnu::noinline]] inline std::int8_t* code_at(const tensor& whole, const place& at, index_t c) {
  return whole.at<std::int8_t>(at.n, c, at.y, at.x);
}

// Writes some channels of one pixel. Those past the last are padding lanes, and need no sum.
template <bool UsesFloats>
[[gnu::noinline]] void finish(const conv_call& call, const place& at, interval channels,
                              const word* sums) {
  const conv_spec& spec = *call.spec;
  const auto* const table = reinterpret_cast<const channel*>(call.table + sizeof(filter_order));
  const std::int32_t zero_point = spec.quantization.dst.zero_point;
  std::int8_t* const pixel = code_at(call.dst, at, 0);
  if (channels.last == call.dst.size.c) channels.last = call.dst.padded_channels();
  for (index_t c = channels.first; c < channels.last; ++c) {
    std::int32_t code = 0;
    if (c < call.dst.size.c) {
      word sum = *sums++ + table[c].bias;
      if (call.full_bias.data != nullptr) sum += *call.full_bias.at<word>(at.n, c, at.y, at.x);
      if (!UsesFloats || spec.quantization.rounding == rounding::tflite) {
        code = static_cast<std::int32_t>(
            bounded(table[c].multiplier.times(static_cast<std::int32_t>(sum)),
                    spec.lowest_code - zero_point, spec.highest_code - zero_point));
      } else {
        code = requantize_in_floats(
            spec.quantization, spec.activation, static_cast<std::int32_t>(sum),
            bits_as<float>(table[c].multiplier.mantissa),
            call.residual.data == nullptr ? nullptr : code_at(call.residual, at, c));
      }
    }
    pixel[call.dst.channel_offset(c)] = static_cast<std::int8_t>(code + zero_point);
  }
}

// Steps through the output's pixels. False after the last.
[[gnu::noinline]] inline bool advance(place& at, const shape& size) {
  if (++at.x < size.w) return true;
  at.x = 0;
  if (++at.y < size.h) return true;
  at.y = 0;
  return ++at.n < size.n;
}

[[gnu::noinline]] inline std::int32_t weight_at(const conv_call& call, index_t output,
                                                index_t input, index_t tap) {
  // In every format a window's rows follow each other.
  return reinterpret_cast<const std::int8_t*>(call.filter)[order_of(call)(output, input, 0, tap)];
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::mcu
