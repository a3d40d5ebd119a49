// One block of a quantized network: a 3x3 depthwise and a conv1x1, rounded as TensorFlow Lite does.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <ops/quantization.hpp>
#include <ops/shape.hpp>

namespace block {

inline constexpr opkiln::shape input_size{1, 12, 10, 10};
inline constexpr opkiln::shape output_size{1, 18, 10, 10};
inline constexpr std::size_t pixels = input_size.h * input_size.w;
inline constexpr opkiln::quantization blur_codes{.src = {0.031F, -3}, .dst = {0.027F, -120}};
inline constexpr opkiln::quantization mix_codes{.src = blur_codes.dst, .dst = {0.024F, -128}};

template <std::size_t Outputs, std::size_t Terms>
struct layer {
  std::array<std::int8_t, Outputs * Terms> filter;
  std::array<std::int32_t, Outputs> bias;
  std::array<float, Outputs> scales;
};
using blur_layer = layer<input_size.c, 9>;
using mix_layer = layer<output_size.c, input_size.c>;

// They are constants, so the kernels read them in flash.
extern const blur_layer blur_weights;
extern const mix_layer mix_weights;

// NOLINTBEGIN(*-non-const-global-variables): firmware has no heap.
extern std::array<std::int8_t, pixels * input_size.c> input;
extern std::array<std::int8_t, pixels * output_size.c> output;
// NOLINTEND(*-non-const-global-variables)

bool run();

}  // namespace block
