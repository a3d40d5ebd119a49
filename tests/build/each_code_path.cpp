// For clang-tidy, which checks templates where they are instantiated: a few kernels that between
// them reach each kind of kernel code.
#include <ops/ops.hpp>

namespace ops = opkiln;

using widest = ops::cpu_with<ops::isa::avx512_vnni>;

template <class... Kernels>
bool plan_each() {
  return (... && static_cast<bool>(Kernels::plan({})));
}

int main() {
  using namespace ops;  // NOLINT(google-build-using-namespace)
  return plan_each<
             depthwise<f32, nchw44, widest>, depthwise<qs8, nhwc, widest>,
             depthwise_backward_data<f16, nhwc, widest>,
             depthwise_backward_filter<f16, nhwc, widest>, conv1x1<i8, nchw, widest>,
             conv1x1<types<qs8, qs8, f32>, nchw, widest>, conv1x1_backward_data<f32, nchw, widest>,
             conv1x1_backward_filter<f32, nchw, widest>, local<f32, nchw, widest>,
             local_backward_data<f32, nchw, widest>, local_backward_filter<f32, nchw, widest>,
             bias_backward<f32, nchw, widest>, relayout<qs4, from_to<nchw, nhwc>, widest>,
             rotate<u8, nhwc, widest>, conv2d<f32, from_to<nchw, nchw44>, widest, stride<2>>,
             separable<qs8, nhwc, widest>, add<qs8, nhwc, widest>, max_pool<qs8, nhwc, widest>,
             average_pool<f32, nhwc, widest>, softmax<f32, nhwc, widest>>()
             ? 1
             : 0;
}
