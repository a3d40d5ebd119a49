// An f32 3x3 depthwise and a conv1x1, planned, packed and run on shapes that only the run knows.
#include <array>
#include <cstddef>

#include <ops/backend/cpu/conv1x1.hpp>
#include <ops/backend/cpu/depthwise.hpp>

namespace ops = opkiln;

#ifndef BACKEND
#define BACKEND ops::cpu
#endif

namespace floats {

using blur =
    ops::depthwise<ops::f32, ops::nchw16c, BACKEND, ops::window<3>, ops::stride<1>, ops::relu6>;
using mix = ops::conv1x1<ops::f32, ops::nchw16c, BACKEND, ops::stride<1>, ops::relu6>;

// NOLINTBEGIN(*-non-const-global-variables): they take no bytes of the file.
std::array<std::byte, 1 << 16> scratch;
std::array<std::byte, 1 << 16> storage;
std::array<float, 1 << 12> filter;
std::array<float, 1 << 12> input;
std::array<float, 1 << 12> output;
// NOLINTEND(*-non-const-global-variables)

template <class Kernel>
bool run(const typename Kernel::problem& problem) {
  const auto plan = Kernel::plan(problem);
  const auto weights = plan->pack({filter.data(), plan->filter_shape()}, storage);
  return static_cast<bool>(plan->run({input.data(), plan->input_shape()}, *weights,
                                     {output.data(), plan->output_shape()}, {scratch}));
}

}  // namespace floats

int main(int argc, char** /*argv*/) {
  const ops::index_t unknown = argc;
  const ops::shape size{1, 16 * unknown, 8 * unknown, 8 * unknown};
  return floats::run<floats::blur>({.input = size, .padding = 1}) &&
                 floats::run<floats::mix>({.input = size, .outputs = size.c})
             ? 0
             : 1;
}
