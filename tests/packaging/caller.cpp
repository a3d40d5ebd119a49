// A C++ caller of the camera library. It may have any flags, and compiles no kernel.
#include <array>
#include <cstddef>
#include <limits>

#include "camera.hpp"

#ifndef CALLER
#define CALLER plain
#endif

int CALLER(int unknown) {
  namespace ops = opkiln;
  const ops::shape size{unknown, 4, 8, 8};
  const auto plan =
      camera_kernels::depthwise_f32_nchw44_cpu_window3x3::plan({.input = size, .padding = 1});
  const auto any =
      camera_kernels::all::plan<ops::depthwise>({ops::f32{}, ops::nchw44{}, ops::cpu{}}, {size, 3});
  static std::array<float, 256> ones;
  static std::array<float, 256> sums;
  static std::array<std::byte, 4096> workspace;
  ones.fill(1);
  const bool ran = any && plan->run({ones.data(), size}, {ones.data(), plan->filter_shape()}, {},
                                    {sums.data(), size}, {workspace});
  const ops::activation broken = ops::clamp(std::numeric_limits<float>::quiet_NaN(), 1);
  const bool refuses_nan = !camera_kernels::depthwise_f32_nchw44_cpu_window3x3::plan(
      {.input = size, .activation = broken});
  return ran && refuses_nan ? static_cast<int>(sums[0]) : -1;
}
