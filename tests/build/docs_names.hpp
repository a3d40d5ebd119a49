// What the code in the manual uses without declaring it. It is compiled, and never linked.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iostream>
#include <span>
#include <vector>

#include <ops/ops.hpp>

namespace ops = opkiln;

extern float* src;
extern float* dst;
extern const float* filter;
extern std::vector<float> bias;
extern std::span<std::byte> storage;
extern std::span<std::byte> workspace;
extern ops::shape size;
extern ops::dtype type;
extern ops::depthwise_problem problem;
extern bool quantized;
extern std::uint8_t* bgra;
extern float* rgb;
extern ops::index_t h, w;

namespace page_readme {
extern std::vector<float> image, blurred;
}  // namespace page_readme

namespace page_camera {
extern const std::uint8_t *luma, *chroma;
}  // namespace page_camera

namespace page_firmware {
extern std::int8_t *pixels, *features;
extern ops::packed_weights widen_weights, halve_weights;
}  // namespace page_firmware

namespace page_gpus {
extern ops::float16 *src, *dst, *filter, *bias;
extern std::byte *storage, *workspace;
extern void* stream;
}  // namespace page_gpus

namespace page_operators {
extern ops::view<ops::f32, ops::nchw16c> src, dst;
extern ops::filter_view<const ops::f32> filter_1, filter_2, filter_3;
extern std::vector<float> bias_1, bias_2, bias_3;
}  // namespace page_operators

namespace page_megdnn {
extern std::int8_t *src, *dst, *z, *filter;
extern std::vector<std::int32_t> bias;
}  // namespace page_megdnn
