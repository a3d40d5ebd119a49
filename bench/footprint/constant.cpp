// An f32 3x3 depthwise and a conv1x1 with constant shapes, packed and run.
#include <array>
#include <cstddef>

#include <ops/backend/cpu/conv1x1.hpp>
#include <ops/backend/cpu/depthwise.hpp>
#include <ops/constant_plan.hpp>

namespace ops = opkiln;

#ifndef BACKEND
#define BACKEND ops::cpu_with<ops::isa::avx2>
#endif

namespace constant {

constexpr ops::shape size{1, 32, 56, 56};
constexpr ops::depthwise_problem blurring{
    .input = size, .window = 3, .padding = 1, .activation = ops::relu6{}};
constexpr ops::conv1x1_problem mixing{.input = size, .outputs = 64, .activation = ops::relu6{}};
using blur = ops::constant_plan<ops::depthwise<ops::f32, ops::nchw88, BACKEND>, blurring>;
using mix = ops::constant_plan<ops::conv1x1<ops::f32, ops::nchw88, BACKEND>, mixing>;

// NOLINTBEGIN(*-non-const-global-variables): they take no bytes of the file.
std::array<std::byte, 1 << 16> scratch;
std::array<std::byte, 1 << 16> storage;
std::array<float, 64 * 32> filter;
std::array<float, 64 * 56 * 56> first;
std::array<float, 64 * 56 * 56> second;
// NOLINTEND(*-non-const-global-variables)

template <class Plan>
bool run(const float* src, float* dst) {
  return static_cast<bool>(Plan::run(src, *Plan::pack({filter.data()}, storage), dst, {scratch}));
}

}  // namespace constant

int main() {
  using namespace constant;  // NOLINT(google-build-using-namespace)
  return run<blur>(first.data(), second.data()) && run<mix>(second.data(), first.data()) ? 0 : 1;
}
