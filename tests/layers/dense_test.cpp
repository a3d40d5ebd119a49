// conv2d and the fully connected layer: against the reference, and against worked values.
#include <array>
#include <functional>
#include <vector>

#include <ops/backend/reference/convolution.hpp>

#include "conv/agreement.hpp"
#include "conv/generate.hpp"
#include "layers/dense_sample.hpp"
#include "support/check.hpp"
#include "support/threads.hpp"

namespace {

using namespace testing;  // NOLINT(google-build-using-namespace)

void for_each_dense_kernel(family kind, int cases,
                           const std::function<void(const conv_problem&)>& property) {
  for (const ops::kernel_info& each : dense_sample<ops::conv2d, ops::reference>::contents()) {
    const conv_problem kernel{.kind = kind,
                              .types = each.key.types,
                              .layout = each.key.layout.dst,
                              .input_layout = each.key.layout.src};
    check_property(cases, [&] { property(kernel); }, kernel.describe());
  }
}

void conv2d_agrees(engine which) {
  for_each_dense_kernel(family::conv2d, 20, [&](const conv_problem& kernel) {
    const index_t budget = one_in(8) ? 3'000'000 : 300'000;
    require_agreement(subject_of(which), pick_epilogue(pick_geometry(kernel, budget)));
  });
}

// Random geometry seldom has few planes and long rows, or several blocks of many channels.
void usual_layers_agree(engine which) {
  for_each_dense_kernel(family::conv2d, 5, [&](conv_problem p) {
    const bool is_stem = !one_in(3);
    const index_t side = is_stem ? pick_from(std::array{1, 3, 3, 5, 7}) : 3;
    p.input = is_stem ? ops::shape{pick(1, 2), pick(1, 4), pick(4, 24), pick(14, 90)}
                      : ops::shape{1, pick(16, 40), pick(12, 22), pick(12, 22)};
    if (is_stem && one_in(6)) p.input = {1, 3, 3, pick(1000, 2200)};
    p.outputs = pick_from(std::array{5, 16, 24, 32, 48, 64, 70}) / (is_stem && side < 5 ? 1 : 2);
    p.window = side;
    p.stride = pick(1, 2);
    p.padding = side / 2;
    require_agreement(subject_of(which), pick_epilogue(p));
  });
}

// Many channels, and a dilation that leaves most taps on the padding.
void dilated_layers_agree(engine which) {
  for_each_dense_kernel(family::conv2d, 12, [&](conv_problem p) {
    if (p.types.src != ops::f32{}) return;
    const bool is_wide = one_in(3);
    p.groups = one_in(5) ? 2 : 1;
    p.input = {1, 2 * p.groups * pick(48, 60), pick(2, is_wide ? 5 : 20),
               pick(2, is_wide ? 5 : 20)};
    p.outputs = p.groups * (is_wide ? pick(100, 150) : pick(1, 18));
    p.window = {pick(2, 3), 3};
    p.stride = one_in(5) ? 2 : 1;
    p.dilation = {pick(2, 12), pick(2, 12)};
    p.padding = {p.dilation.h, p.dilation.w};
    p.flip = one_in(4);
    require_agreement(subject_of(which), pick_epilogue(p));
  });
}

// Short sums take wide tiles, and long ones over few pixels are streamed.
[[maybe_unused]] void aligned_layers_agree(engine which) {
  for_each_dense_kernel(family::conv2d, 5, [&](conv_problem p) {
    p.input = {pick(1, 2), 16 * pick(1, 3), pick(4, 9), pick(4, 9)};
    p.outputs = 8 * pick(1, 10);
    p.window = {pick(1, 3), pick(1, 3)};
    p.stride = pick(1, 2);
    p.padding = {pick(0, 2), pick(0, 1)};
    require_agreement(subject_of(which), pick_epilogue(p));
  });
}

// A library gets the windows of many pixels, for many outputs.
[[maybe_unused]] void wide_layers_agree(engine which) {
  for_each_dense_kernel(family::conv2d, 10, [&](conv_problem p) {
    if (p.layout != ops::nhwc{}) return;
    p.window = {pick(1, 3), pick(1, 3)};
    p.stride = {pick(1, 2), 1};
    p.dilation = {1, pick(1, 2)};
    p.padding = {pick(0, 1), pick(0, 2)};
    p.input = {2, p.window == 1 ? pick(1, 9) : 8, 12 * p.stride.h, pick(17, 20)};
    p.outputs = pick(128, 133);
    require_agreement(subject_of(which), pick_epilogue(p));
  });
}

void fully_connected_agrees(engine which) {
  for_each_dense_kernel(family::fully_connected, 8, [&](conv_problem p) {
    p.input = one_in(2) ? ops::shape{pick(1, 30), pick(1, 200), 1, 1}
                        : ops::shape{pick(1, 9), pick(1, 20), pick(1, 5), pick(1, 5)};
    if (one_in(8)) p.input = {pick(380, 800), pick(1, 5), 1, 1};
    p.outputs = pick(1, 80);
    p.window = {p.input.h, p.input.w};
    require_agreement(subject_of(which), pick_epilogue(p));
  });
}

void threads_change_nothing(engine which) {
  for (const index_t channels : {3, 40}) {
    conv_operands operands({.kind = family::conv2d,
                            .layout = ops::nchw16c{},
                            .input = {2, channels, 40, 50},
                            .outputs = 70,
                            .window = 3,
                            .padding = 1,
                            .input_layout = ops::nchw{}});
    operands.input.randomize(1);
    operands.filter.randomize(2);
    require_success(run_conv(subject_of(which), operands));
    const test_tensor alone = operands.take_result();
    racing_executor threads(3);
    require_success(run_conv(subject_of(which), operands, {.threads = threads}));
    CHECK(threads.times_used() == 1);
    require_same(operands.result(), alone);
  }
}

}  // namespace

TEST_AGAINST_REFERENCE("conv2d agrees with the reference", conv2d_agrees)
TEST_AGAINST_REFERENCE("stems and wide conv2d layers agree with the reference", usual_layers_agree)
TEST_AGAINST_REFERENCE("dilated conv2d layers agree with the reference", dilated_layers_agree)
TEST_AGAINST_REFERENCE("fully_connected agrees with the reference", fully_connected_agrees)
TEST_WITH_EACH_LIBRARY("fully_connected agrees through a library", fully_connected_agrees)
TEST_WITH_EACH_LIBRARY("conv2d agrees through a library", wide_layers_agree)
TEST_ON_EACH_DEVICE("conv2d agrees on whole vectors of channels", aligned_layers_agree)
TEST_ON_EACH_ISA("threads: conv2d gives the same bits", threads_change_nothing)

TEST_CASE("conv2d and fully_connected give worked values in one call") {
  const std::vector<float> image{1, 2, 3, 4, 10, 20, 30, 40};
  const std::vector<float> filter{1, 0, 0, 1, 0, 1, 0, 0};
  const std::vector<float> bias{0.5F};
  const ops::view<const ops::f32, ops::nchw> src(image.data(), {1, 2, 2, 2});
  const ops::filter_view<const ops::f32> weights(filter.data(), {1, 2, 2, 2});

  std::vector<float> out(2);
  require_success(ops::run_conv2d<ops::reference>(
      src, weights, bias, ops::view<ops::f32, ops::nhwc>(out.data(), {1, 1, 1, 2}),
      {.padding = {0, 0, 0, 1}}));
  CHECK(out == std::vector{1 + 4 + 20.5F, 2.5F});

  require_success(ops::run_fully_connected<ops::reference>(
      src, weights, {}, ops::view<ops::f32, ops::nhwc>(out.data(), {1, 1, 1, 1})));
  CHECK(out[0] == 25);
}
