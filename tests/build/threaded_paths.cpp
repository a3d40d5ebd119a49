// For ThreadSanitizer: each way in which a kernel cuts its work into tasks, on racing threads. The
// shapes leave tails, where tiles overlap and padding lanes are cleared.
#include <cstddef>
#include <iostream>
#include <vector>

#include <ops/ops.hpp>

#include "support/threads.hpp"

namespace ops = opkiln;

namespace {

template <class Dtype, class Layout>
struct owned_tensor {
  explicit owned_tensor(const ops::shape& size)
      : elements(ops::view<Dtype, Layout>::storage_size(size)), view(elements.data(), size) {}

  std::vector<ops::storage_t<Dtype>> elements;
  ops::view<Dtype, Layout> view;
};

template <class Kernel, class Plan>
ops::status run_on_zeros(const Plan& plan, ops::executor_ref threads) {
  using config = typename Kernel::config;
  const owned_tensor<typename config::src, typename config::src_layout> input(plan.input_shape());
  if constexpr (requires { plan.filter_shape(); }) {
    const owned_tensor<typename config::dst, typename config::dst_layout> output(
        plan.output_shape());
    std::vector<ops::storage_t<typename config::weights>> weights(
        ops::filter_elements(plan.filter_shape()));
    const ops::filter_view<typename config::weights> filter(
        weights.data(), plan.filter_shape(),
        plan.filter_shape().positions == 1 ? ops::filter_format::oihw : ops::filter_format::local);
    if constexpr (requires { plan.packed_bytes(); }) {
      std::vector<std::byte> workspace(plan.plain_workspace_bytes(threads.workers()));
      const bool forward = config::operation::role == ops::detail::conv_role::forward;
      return plan.run((forward ? input : output).view, filter, {}, (forward ? output : input).view,
                      {workspace, threads});
    } else {
      std::vector<std::byte> workspace(plan.workspace_bytes(threads.workers()));
      return plan.run(input.view, output.view, filter, {workspace, threads});
    }
  } else if constexpr (requires { plan.output_shape(); }) {
    const owned_tensor<typename config::dst, typename config::dst_layout> output(
        plan.output_shape());
    return plan.run(input.view, output.view, {{}, threads});
  } else {
    std::vector<float> bias(static_cast<std::size_t>(plan.input_shape().c));
    return plan.run(input.view, bias, {{}, threads});
  }
}

template <class Kernel>
bool shares(const typename Kernel::problem& problem) {
  testing::racing_executor threads(3);
  const auto plan = Kernel::plan(problem);
  const ops::status done = plan ? run_on_zeros<Kernel>(*plan, threads) : plan.error();
  std::cout << Kernel::name << ": " << ops::message(done) << ", shared " << threads.times_used()
            << " time(s)\n";
  return done && threads.times_used() > 0;
}

}  // namespace

int main() {
  using namespace ops;  // NOLINT(google-build-using-namespace)
  using on = cpu_with<isa::portable>;
  constexpr shape image{2, 19, 67, 71};
  constexpr shape small{3, 19, 9, 11};
  constexpr quantization codes{{1}, {1}, {1}};
  const bool results[]{
      shares<depthwise<f32, nhwc, on, window<3>, stride<1>>>(
          {.input = image, .activation = silu{}}),
      shares<depthwise<f32, nchw, on, window<3>, stride<1>>>({image}),
      shares<depthwise<qs8, nchw16c, on, window<3>, stride<1>>>(
          {.input = image, .quantization = codes}),
      shares<depthwise_backward_data<f32, nchw16c, on, window<3>, stride<2>>>({image}),
      shares<depthwise_backward_filter<f32, nchw16c, on>>({image, 3}),
      shares<conv1x1<f32, nchw16c, on>>({image, 38, 19}),
      shares<conv1x1<f32, nchw16c, on>>({{1, 300, 12, 20}, 38}),
      shares<conv2d<f32, nchw16c, on, winograd<4>>>({image, 21, 1, 3}),
      shares<conv1x1_backward_data<f32, nchw16c, on>>({image, 21, 1, 2}),
      shares<conv1x1_backward_filter<f32, nchw16c, on>>({image, 150}),
      shares<local<f32, nchw16c, on>>({small, 21, 1, 3}),
      shares<local<f32, nchw16c, on>>({image, 19, 19, 3}),
      shares<local_backward_data<f32, nchw16c, on>>({small, 21, 1, 3}),
      shares<local_backward_filter<f32, nchw16c, on>>({small, 21, 1, 3}),
      shares<bias_backward<f32, nchw16c, on>>({image}),
      shares<relayout<f32, from_to<nhwc, nchw16c>, on>>({image}),
      shares<relayout<qa4, from_to<nchw, nhwc>, on>>({{2, 19, 201, 203}}),
      shares<rotate<u8, nhwc, on>>({{1, 3, 301, 303}})};
  for (const bool each : results) {
    if (!each) return 1;
  }
  return 0;
}
