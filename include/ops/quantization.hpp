// What the codes of quantized tensors mean, and how sums become codes again.
#pragma once

#include <cstdint>
#include <optional>

#include <ops/detail/base/flags.hpp>

namespace opkiln {

/// A code q of one tensor stands for `(q - zero_point) * scale`.
struct quantizer {
  float scale = 0;  ///< Positive and finite. 0 means left out.
  std::int32_t zero_point = 0;

  OPKILN_BY_FLAGS friend constexpr bool operator==(const quantizer&, const quantizer&) = default;
};

/// How an integer sum becomes an output code. Each gives the same bits on every backend.
enum class rounding : std::uint8_t {
  nearest_even = 0,  ///< One merged multiplier; ties to even. The default, and the faster.
  megdnn = 1,        ///< Multiply, then divide by the output's scale; ties away from zero.
  tflite = 2,        ///< TensorFlow Lite's integer multiplier and shift. It needs no FPU.
};

/// The quantization of a convolution. Fields for tensors that are not quantized are ignored.
struct quantization {
  quantizer src{};
  quantizer filter{};    ///< Leave the scale out when the weights carry one per channel.
  quantizer dst{};       ///< A qs32 output has the scale of the sum, so it may be left out.
  quantizer residual{};  ///< Needed only to run with a residual.
  float bias_scale = 0;  ///< A bias has the scale of the sum. If given, it is checked to be so.
  std::optional<opkiln::rounding> rounding{};
};

}  // namespace opkiln
