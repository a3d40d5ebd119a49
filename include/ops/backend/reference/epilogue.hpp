// From a convolution's sum to its output: bias, residual, activation and conversion.
#pragma once

#include <cmath>
#include <cstdint>

#include <ops/backend/reference/activation.hpp>
#include <ops/backend/reference/element.hpp>
#include <ops/detail/conv/spec.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::oracle {

// In floating point and 64 bits, as TensorFlow Lite defines it. The other backends share no code
// with this.
inline std::int32_t requantize_as_tflite(const conv_spec& spec, std::int32_t total,
                                         float filter_scale) {
  const quantization& codes = spec.quantization;
  const double sum_scale = spec.key.types.weights == qa8{}
                               ? rounded_product(codes.src.scale, filter_scale)
                               : double{codes.src.scale} * filter_scale;
  int shift = 0;
  std::int64_t mantissa = std::llround(std::frexp(sum_scale / codes.dst.scale, &shift) * 0x1p31);
  if (mantissa == std::int64_t{1} << 31) {
    mantissa /= 2;
    ++shift;
  }
  if (shift < -31) mantissa = shift = 0;

  const auto raised =
      static_cast<std::int32_t>(static_cast<std::uint32_t>(total) << greater(shift, 0));
  const auto high = static_cast<double>(((raised * mantissa) + (1 << 30)) >> 31);
  const double v = std::round(std::ldexp(high, static_cast<int>(lesser(shift, 0))));
  const auto bound = [&](float real) { return round_half_away(real / codes.dst.scale); };
  return saturate(
      clamped(static_cast<float>(v), bound(spec.activation.low), bound(spec.activation.high)),
      codes.dst.zero_point, spec.key.types.dst);
}

// `total` has the bias in it. `residual` is a code, or null.
inline std::int32_t requantize(const conv_spec& spec, std::int32_t total, float filter_scale,
                               const std::int32_t* residual) {
  const quantization& codes = spec.quantization;
  const activation& f = spec.activation;
  const dtype type = spec.key.types.dst;
  if (codes.rounding == rounding::tflite) return requantize_as_tflite(spec, total, filter_scale);
  const float sum_scale = rounded_product(codes.src.scale, filter_scale);
  const bool wide = type == qs32{};
  if (wide && residual == nullptr && f.function == activation::kind::identity) return total;
  const quantizer dst = wide ? quantizer{sum_scale, 0} : codes.dst;

  if (codes.rounding == rounding::megdnn) {
    float v = rounded_product(static_cast<float>(total), sum_scale);
    if (residual != nullptr) v += dequantize(*residual, codes.residual);
    return quantize(activate(f, v), dst, type);
  }

  // Everything is in units of the output's scale from the first product on.
  float v = rounded_product(static_cast<float>(total), sum_scale / dst.scale);
  if (residual != nullptr) {
    v += dequantize(*residual, {codes.residual.scale / dst.scale, codes.residual.zero_point});
  }
  if (f.function == activation::kind::clamp) v = clamped(v, f.low / dst.scale, f.high / dst.scale);
  if (f.function == activation::kind::hard_swish) v = hard_swish(v, rounded_product(v, dst.scale));
  return saturate(round_half_even(v), dst.zero_point, type);
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::oracle
