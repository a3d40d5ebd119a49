// One layer for each kind of Helium kernel, so that clang-tidy reads them.
#include <ops/backend/cpu/firmware.hpp>
#include <ops/conv1x1.hpp>
#include <ops/depthwise.hpp>
#include <ops/functions/conversions.hpp>
#include <ops/pool.hpp>

namespace helium_layers {

namespace ops = opkiln;
using helium = ops::cpu_with<ops::isa::helium>;

constexpr ops::quantization codes{
    .src = {0.02F, -9}, .filter = {0.004F}, .dst = {0.05F, 3}, .rounding = ops::rounding::tflite};
constexpr ops::conv1x1_problem mix{.input = {1, 20, 6, 6}, .outputs = 7, .quantization = codes};
constexpr ops::depthwise_problem blur{.input = {1, 7, 6, 6}, .window = 3, .quantization = codes};
constexpr ops::pool_problem halving{.input = {1, 7, 4, 4}, .window = 2, .src = codes.dst};
constexpr ops::map_problem<2> pairs{.inputs = {{21}, {21}}};

using layers =
    ops::row_pipeline<ops::firmware_plan<ops::conv1x1<ops::qs8, ops::nhwc, helium>, mix>,
                      ops::firmware_plan<ops::depthwise<ops::qs8, ops::nhwc, helium>, blur>,
                      ops::firmware_plan<ops::max_pool<ops::qs8, ops::nhwc, helium>, halving>>;
using scaling = ops::firmware_plan<ops::map<ops::fn::doubled_high_mul<>, ops::i32, helium>, pairs>;

bool run(const ops::packed_weights (&weights)[3], std::int8_t* pixels, std::int32_t* sums) {
  return layers::run(pixels, weights, pixels) && scaling::run(sums, sums, sums);
}

}  // namespace helium_layers
