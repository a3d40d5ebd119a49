// A program that names two kernels. With THIRD defined it names a third, to show that the search
// for one would find it.
#include <array>
#include <cstddef>

#include <ops/ops.hpp>

namespace ops = opkiln;

#ifndef BACKEND
#define BACKEND ops::cpu
#endif

using blur =
    ops::depthwise<ops::f32, ops::nchw16c, BACKEND, ops::window<3>, ops::stride<1>, ops::relu6>;
using mix = ops::conv1x1<ops::f32, ops::nchw16c, BACKEND, ops::stride<1>, ops::relu6>;

namespace {

alignas(64) std::array<std::byte, 1 << 16> scratch;  // NOLINT(*-non-const-global-variables)

template <class Kernel>
bool run(const typename Kernel::problem& problem, const float* src, float* dst) {
  std::array<float, 256> filter{};
  filter.fill(1.0F / 16);
  std::array<std::byte, 4096> storage{};
  const auto plan = Kernel::plan(problem);
  const auto weights = plan->pack({filter.data(), plan->filter_shape()}, storage);
  return static_cast<bool>(
      plan->run({src, plan->input_shape()}, *weights, {dst, plan->output_shape()}, {scratch}));
}

}  // namespace

int main(int argc, char** /*argv*/) {
  std::array<float, 256> a{};
  std::array<float, 256> b{};
  a.fill(1);
  const ops::shape size{argc, 16, 4, 4};
#ifdef THIRD
  if (!ops::rotate<ops::u8, ops::nhwc, ops::cpu>::plan({size})) return 1;
#endif
  const bool ran = run<blur>({.input = size, .padding = 1}, a.data(), b.data()) &&
                   run<mix>({.input = size, .outputs = 16}, b.data(), a.data());
  return ran && a[0] == 0.25F ? 0 : 1;
}
