// The kernels whose machine code test_arm.py reads.
#include <ops/backend/cpu/conv1x1.hpp>
#include <ops/backend/cpu/depthwise.hpp>

bool plan_inspected_kernels() {
  using namespace opkiln;  // NOLINT(google-build-using-namespace)
  using on = cpu_with<isa::neon_dot, isa::neon>;
  return conv1x1<f32, nchw44, on>::plan({}) && conv1x1<qs8, nchw44, on>::plan({}) &&
         depthwise<f32, nchw44, on, window<3>, stride<1>>::plan({}) &&
         depthwise<f32, nchw44, on, window<5>, stride<1>>::plan({}) &&
         depthwise<qs8, nchw44, cpu_with<isa::neon_dot>, window<3>, stride<1>>::plan({});
}
