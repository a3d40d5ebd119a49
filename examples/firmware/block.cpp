// The plans are constants, so they are checked by the compiler and lie in flash.
#include "block.hpp"

#include <algorithm>

#include <ops/backend/cpu/conv1x1.hpp>
#include <ops/backend/cpu/depthwise.hpp>

namespace block {

std::array<std::int8_t, pixels * input_size.c> input;
std::array<std::int8_t, pixels * output_size.c> output;

namespace {

namespace ops = opkiln;
using ops::nhwc;
using ops::qs8;
using mcu = ops::cpu_with<ops::isa::mcu>;
using tflite = ops::rounded<ops::rounding::tflite>;

constexpr auto blur_planned =
    ops::depthwise<qs8, nhwc, mcu, ops::window<3>, ops::stride<1>, ops::relu6, tflite>::plan(
        {.input = input_size, .padding = 1, .quantization = blur_codes});
constexpr auto mix_planned = ops::conv1x1<qs8, nhwc, mcu, ops::stride<1>, ops::relu6, tflite>::plan(
    {.input = input_size, .outputs = output_size.c, .quantization = mix_codes});
static_assert(blur_planned && mix_planned);
constexpr auto blur = *blur_planned;
constexpr auto mix = *mix_planned;

// NOLINTBEGIN(*-non-const-global-variables)
std::array<std::int8_t, pixels * input_size.c> middle;
std::array<std::byte, std::max(blur.plain_workspace_bytes(), mix.plain_workspace_bytes())>
    workspace;
// NOLINTEND(*-non-const-global-variables)

}  // namespace

// The filters are in TensorFlow Lite's own orders.
bool run() {
  using enum ops::filter_format;
  const ops::context resources{workspace};
  return blur.run({input.data(), blur.input_shape()},
                  {blur_weights.filter.data(), blur.filter_shape(), hwio, blur_weights.scales},
                  blur_weights.bias, {middle.data(), blur.output_shape()}, resources) &&
         mix.run({middle.data(), mix.input_shape()},
                 {mix_weights.filter.data(), mix.filter_shape(), ohwi, mix_weights.scales},
                 mix_weights.bias, {output.data(), mix.output_shape()}, resources);
}

}  // namespace block
