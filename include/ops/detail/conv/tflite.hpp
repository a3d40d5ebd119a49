// The constants of TensorFlow Lite's rounding. It derives them in floating point; these are the
// same bits from integers alone, so that firmware needs neither an FPU nor its emulation.
#pragma once

#include <cstdint>

#include <ops/detail/base/bits.hpp>
#include <ops/detail/base/host_device.hpp>
#include <ops/detail/conv/spec.hpp>
#include <ops/detail/core/quantizer.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

// A positive number, `fraction / 2^63 * 2^exponent`.
struct long_float {
  std::uint64_t fraction;  // In [2^62, 2^63].
  int exponent;

  // To so many significant bits, ties to even.
  template <int Bits>
  [[nodiscard]] constexpr std::uint64_t rounded() const {
    constexpr std::uint64_t unit = std::uint64_t{1} << (63 - Bits);
    return (fraction + (unit / 2) - 1 + (fraction / unit % 2)) & ~(unit - 1);
  }
};

// |a * b / c| for finite floats other than zero. The lowest bit stands for all that did not fit.
[[gnu::noinline]] constexpr long_float scaled_product(float a, float b, float c) {
  int exponent = 63 - 150 + 48;
  const auto mantissa_of = [&exponent](float value, int power) {
    const auto bits = bits_as<std::uint32_t>(value);
    const auto field = static_cast<int>((bits >> 23) & 0xFFU);
    exponent += power * (field == 0 ? 1 : field);
    return (bits & 0x7FFFFFU) | (field == 0 ? 0 : 0x800000U);
  };
  std::uint64_t digits = (std::uint64_t{mantissa_of(a, 1)} * mantissa_of(b, 1)) << 16;
  const std::uint32_t divisor = mantissa_of(c, -1);
  // Long division by bytes, for which a 32-bit divider will do.
  std::uint64_t quotient = 0;
  std::uint32_t rest = 0;
  for (; quotient >> 55 == 0; digits <<= 8, exponent -= 8) {
    rest = (rest << 8) | static_cast<std::uint32_t>(digits >> 56);
    quotient = (quotient << 8) | (rest / divisor);
    rest %= divisor;
  }
  for (; quotient >> 62 == 0; --exponent) quotient *= 2;
  return {quotient | (rest != 0 ? 1 : 0), exponent};
}

// The real multiplier `mantissa / 2^31 * 2^shift`.
struct tflite_multiplier {
  static constexpr int largest_shift = 30;

  std::int32_t mantissa = 0;
  std::int32_t shift = 0;

  constexpr tflite_multiplier() = default;
  OPKILN_HOST_DEVICE constexpr tflite_multiplier(std::int32_t fraction, std::int32_t power)
      : mantissa(fraction), shift(power) {}
  // Of `a * b / c` in double precision.
  [[gnu::noinline]] tflite_multiplier(float a, float b, float c) {
    const long_float exact = scaled_product(a, b, c);
    const auto top = static_cast<std::uint32_t>((exact.rounded<53>() + 0x80000000U) >> 32);
    const auto carry = static_cast<int>(top >> 31);
    if (exact.exponent + carry < -31) return;
    mantissa = static_cast<std::int32_t>(top >> carry);
    shift = exact.exponent + carry;
  }

  // The high half of a doubled product, ties upward; then a right shift, ties away from zero.
  [[nodiscard]] OPKILN_HOST_DEVICE constexpr std::int32_t times(std::int32_t sum) const {
    const int left = shift > 0 ? shift : 0;
    const int right = left - shift;
    const auto raised = static_cast<std::int32_t>(static_cast<std::uint32_t>(sum) << left);
    const auto high =
        static_cast<std::int32_t>(((std::int64_t{raised} * mantissa) + (1 << 30)) >> 31);
    const auto dropped = static_cast<std::int32_t>((1U << right) - 1);
    return (high >> right) + ((high & dropped) > (dropped >> 1) + (high < 0 ? 1 : 0) ? 1 : 0);
  }
};

// Unsigned weights follow TensorFlow Lite's older scheme, which rounds the sum's scale to f32.
inline tflite_multiplier tflite_multiplier_of(const conv_spec& spec, const float* scales,
                                              index_t channel) {
  const quantization& codes = spec.quantization;
  if (spec.key.types.weights == qa8{}) return {spec.sum_scale(scales, channel), 1, codes.dst.scale};
  return {codes.src.scale, spec.filter_scale(scales, channel), codes.dst.scale};
}

// A bound of a clamp as a code: `bound / scale` in f32, rounded with ties away from zero.
[[gnu::noinline]] constexpr std::int32_t tflite_code(float bound, quantizer codes, dtype type) {
  const auto bits = bits_as<std::uint32_t>(bound);
  constexpr int most_bits = 9;  // Any more saturate.
  index_t steps = bits << 1 == 0 ? 0 : 1 << most_bits;
  if (steps != 0 && is_finite(bound)) {
    const long_float exact = scaled_product(bound, 1, codes.scale);
    const auto top = static_cast<std::uint32_t>(exact.rounded<24>() >> 32);
    if (exact.exponent < 0) {
      steps = exact.exponent == -1 && top >> 31 != 0 ? 1 : 0;
    } else if (exact.exponent <= most_bits) {
      steps = static_cast<index_t>(((top >> (30 - exact.exponent)) + 1) / 2);
    }
  }
  return static_cast<std::int32_t>(bounded(codes.zero_point + (bits >> 31 != 0 ? -steps : steps),
                                           type.lowest(), type.highest()));
}

// True when a kernel's type leaves it no use for floating point.
template <class Config>
inline constexpr bool needs_no_floats =
    Config::fixed.quantization.rounding == rounding::tflite && Config::dst::info.bits == 8 &&
    Config::key.types.weights == qs8{};

}  // namespace opkiln::detail::inline OPKILN_FLAGS
