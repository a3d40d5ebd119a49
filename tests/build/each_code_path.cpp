// For checks of templates where they are instantiated, such as clang-tidy's: a few kernels that
// between them reach each kind of kernel code, and each kind of plan.
#include <ops/ops.hpp>

namespace ops = opkiln;

#ifndef ISA
#define ISA avx512_vnni
#endif

namespace {

using on = ops::cpu_with<ops::isa::ISA>;

template <class Plan>
ops::status run_on_nothing(const Plan& plan) {
  const ops::context context{};
  if constexpr (requires { plan.filter_shapes(); }) {
    const typename Plan::plain_weights weights{};
    return plan.run({}, *plan.pack(weights, {}), {}, context) ? plan.run({}, weights, {}, context)
                                                              : ops::status{};
  } else if constexpr (requires { plan.packed_bytes(); }) {
    return plan.run({}, *plan.pack({}, {}), {}, context) ? plan.run({}, {}, {}, {}, {}, context)
                                                         : ops::status{};
  } else if constexpr (requires { plan.run({}, {}, {}, context); }) {
    return plan.run({}, {}, {}, context);
  } else {
    return plan.run({}, {}, context);
  }
}

template <class... Kernels>
bool plan_each() {
  return (... && (ops::write_message(run_on_nothing(*Kernels::plan({})), {}) > 0));
}

}  // namespace

int main() {
  using namespace ops;  // NOLINT(google-build-using-namespace)
  return plan_each<depthwise<f32, nchw44, on>, depthwise<qs8, nhwc, on>,
                   depthwise_backward_data<f16, nhwc, on>, depthwise_backward_filter<f16, nhwc, on>,
                   conv1x1<i8, nchw, on>, conv1x1<types<qs8, qs8, f32>, nchw, on>,
                   conv1x1_backward_data<f32, nchw, on>, conv1x1_backward_filter<f32, nchw, on>,
                   local<f32, nchw, on>, local_backward_data<f32, nchw, on>,
                   local_backward_filter<f32, nchw, on>, bias_backward<f32, nchw, on>,
                   relayout<qs4, from_to<nchw, nhwc>, on>, rotate<u8, nhwc, on>,
                   conv2d<f32, from_to<nchw, nchw44>, on, stride<2>>, separable<qs8, nhwc, on>,
                   add<qs8, nhwc, on>, max_pool<qs8, nhwc, on>, average_pool<f32, nhwc, on>,
                   softmax<f32, nhwc, on>, depthwise<qs8, nhwc, reference>,
                   conv1x1<f16, nhwc, reference>, relayout<from_to<f32, qs8>, nhwc, reference>,
                   average_pool<qs8, nhwc, reference>, max_pool<f32, nhwc, reference>,
                   softmax<bf16, nhwc, reference>, add<f32, nhwc, reference>>()
             ? 1
             : 0;
}
