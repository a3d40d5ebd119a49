// From one sum to one output, as docs/quantization.md defines it.
#pragma once

#include <cstdint>
#include <type_traits>

#include <ops/backend/gpu/conv/table.hpp>

namespace opkiln::detail::OPKILN_GPU {

// `real` is v in real units. It differs from v only where v counts output codes.
OPKILN_DEVICE float hard_swish_of(float v, float real) {
  return rounded_product(rounded_product(v, clamped(real + 3, 0, 6)), 1.0F / 6);
}

// Identity is a clamp between the infinities.
OPKILN_DEVICE float activate(const activation& f, float v) {
  if (f.function <= activation::kind::clamp) return clamped(v, f.low, f.high);
  if (f.function == activation::kind::hard_swish) return hard_swish_of(v, v);
  if (f.function == activation::kind::hard_sigmoid) return hard_swish_of(1, v);
  return (f.function == activation::kind::silu ? v : 1) / (1 + expf(-v));
}

class requantizer {
 public:
  requantizer() = default;
  explicit requantizer(const conv_spec& spec)
      : f_(spec.activation),
        range_(spec.key.types.dst, spec.quantization.dst.zero_point),
        residual_(spec.key.types.dst, spec.quantization.residual),
        dst_scale_(spec.quantization.dst.scale),
        residual_scale_(spec.quantization.residual.scale),
        megdnn_(spec.quantization.rounding == rounding::megdnn),
        tflite_(spec.quantization.rounding == rounding::tflite),
        lowest_code_(spec.lowest_code - range_.zero_point),
        highest_code_(spec.highest_code - range_.zero_point) {
    if (megdnn_ || spec.key.types.dst.bits() != 8) return;
    f_.low /= dst_scale_;
    f_.high /= dst_scale_;
    residual_scale_ /= dst_scale_;
    low_ = std::fmin(std::fmax(f_.low, range_.lowest), range_.highest);
    high_ = std::fmin(std::fmax(f_.high, range_.lowest), range_.highest);
  }

  [[nodiscard]] OPKILN_DEVICE std::int32_t zero_point() const { return range_.zero_point; }

  // For the default rounding, with at most a clamp.
  [[nodiscard]] OPKILN_DEVICE code simply(word total, float multiplier) const {
    // Adding this rounds ties to even and leaves the integer in the low bits. It is four times
    // as fast as a conversion.
    constexpr float rounder = 0x1.8p23F;
    const float v = fminf(fmaxf(scaled(total, multiplier), low_), high_);
    return static_cast<code>(same_bits_as<word>(v + rounder) +
                             static_cast<word>(range_.zero_point));
  }

  [[nodiscard]] OPKILN_DEVICE code operator()(word total, float scale, bool has_residual,
                                              code residual) const {
    float v = scaled(total, scale);
    if (has_residual) v += scaled(static_cast<word>(residual_.centred(residual)), residual_scale_);
    return static_cast<code>(megdnn_ ? from_real(v, dst_scale_) : from_codes(v, f_, dst_scale_));
  }

  [[nodiscard]] OPKILN_DEVICE bool is_tflite() const { return tflite_; }
  [[nodiscard]] OPKILN_DEVICE code as_tflite(word total, float scale, std::int32_t shift) const {
    const std::int32_t v = tflite_multiplier(same_bits_as<std::int32_t>(scale), shift)
                               .times(static_cast<std::int32_t>(total));
    const std::int32_t raised = v < lowest_code_ ? lowest_code_ : v;
    return static_cast<code>((raised > highest_code_ ? highest_code_ : raised) + range_.zero_point);
  }

  // A 32-bit output has the scale of its channel's sum.
  [[nodiscard]] OPKILN_DEVICE std::int32_t operator()(word total, float scale, bool has_residual,
                                                      std::int32_t residual) const {
    if (!has_residual && f_.function == activation::kind::identity) {
      return static_cast<std::int32_t>(total);
    }
    float v = scaled(total, megdnn_ ? scale : 1);
    if (has_residual) {
      v += scaled(static_cast<word>(residual),
                  megdnn_ ? residual_scale_ : rounded_quotient(residual_scale_, scale));
    }
    if (megdnn_) return from_real(v, scale);
    return from_codes(
        v, {f_.function, rounded_quotient(f_.low, scale), rounded_quotient(f_.high, scale)}, scale);
  }

  OPKILN_DEVICE static float scaled(word total, float scale) {
    return rounded_product(static_cast<float>(static_cast<std::int32_t>(total)), scale);
  }

 private:
  [[nodiscard]] OPKILN_DEVICE std::int32_t from_real(float v, float unit) const {
    v = f_.function == activation::kind::hard_swish ? hard_swish_of(v, v)
                                                    : clamped(v, f_.low, f_.high);
    return range_.saturate(roundf(rounded_quotient(v, unit)));
  }
  [[nodiscard]] OPKILN_DEVICE std::int32_t from_codes(float v, const activation& f,
                                                      float unit) const {
    v = f.function == activation::kind::hard_swish ? hard_swish_of(v, rounded_product(v, unit))
                                                   : clamped(v, f.low, f.high);
    return range_.saturate(rintf(v));
  }

  activation f_;  // For 8-bit outputs with the default rounding, its bounds count codes.
  code_range range_;
  signed_codes residual_;
  float dst_scale_ = 0;
  float residual_scale_ = 0;  // In codes too.
  float low_ = 0;             // The clamp and the range of codes in one.
  float high_ = 0;
  bool megdnn_ = false;
  bool tflite_ = false;
  std::int32_t lowest_code_ = 0;  // With tflite rounding, less the zero point.
  std::int32_t highest_code_ = 0;
};

}  // namespace opkiln::detail::OPKILN_GPU
