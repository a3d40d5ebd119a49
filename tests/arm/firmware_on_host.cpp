// Prints what examples/firmware must, with the host's own kernels and with the reference.
#include <array>
#include <cstdint>
#include <cstdio>

#include <ops/backend/cpu/conv1x1.hpp>
#include <ops/backend/cpu/depthwise.hpp>
#include <ops/backend/reference.hpp>

#include "firmware/block.hpp"
#include "firmware/data.hpp"

namespace {

namespace ops = opkiln;

template <class Backend>
bool print_block() {
  using codes = ops::view<ops::qs8, ops::nhwc>;
  using filter = ops::filter_view<const ops::qs8>;
  static constexpr auto blur = block::noisy_layer<block::blur_layer>(1);
  static constexpr auto mix = block::noisy_layer<block::mix_layer>(2);
  decltype(block::input) input{};
  decltype(block::input) middle{};
  decltype(block::output) output{};
  block::fill_with_noise(input, 3);
  const auto as_tflite = [](ops::quantization given) {
    given.rounding = ops::rounding::tflite;
    return given;
  };
  const ops::index_t channels = block::input_size.c;
  const bool ran = ops::run_depthwise<Backend>(codes(input.data(), block::input_size),
                                               filter(blur.filter.data(), {channels, 1, 3, 3},
                                                      ops::filter_format::hwio, blur.scales),
                                               blur.bias, codes(middle.data(), block::input_size),
                                               {.padding = 1,
                                                .activation = ops::relu6{},
                                                .quantization = as_tflite(block::blur_codes)}) &&
                   ops::run_conv1x1<Backend>(
                       codes(middle.data(), block::input_size),
                       filter(mix.filter.data(), {block::output_size.c, channels},
                              ops::filter_format::ohwi, mix.scales),
                       mix.bias, codes(output.data(), block::output_size),
                       {.activation = ops::relu6{}, .quantization = as_tflite(block::mix_codes)});
  for (const std::int8_t code : output) std::printf("%02x", static_cast<std::uint8_t>(code));
  std::puts("");
  return ran;
}

}  // namespace

int main() {
  using host = ops::cpu_with<ops::isa::avx2, ops::isa::neon, ops::isa::portable>;
  return print_block<ops::reference>() && print_block<host>() ? 0 : 1;
}
