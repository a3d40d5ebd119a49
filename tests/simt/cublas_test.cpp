// Which products go to cuBLAS, and what becomes of its answers. The double checks the arguments.
#include <array>
#include <cstddef>
#include <utility>
#include <vector>

#include <ops/batch_matmul.hpp>

#include "conv/generate.hpp"
#include "simt/backend.hpp"
#include "simt/cublas_double.hpp"
#include "simt/stream.hpp"
#include "support/check.hpp"

namespace {

using namespace testing;  // NOLINT(google-build-using-namespace)
using simt::the_cublas;

conv_problem pointwise(ops::layout order, role pass = role::forward, index_t inputs = 8) {
  return {.kind = family::conv1x1,
          .pass = pass,
          .layout = order,
          .input = {2, inputs, 2, 3},
          .outputs = 4};
}

// Runs on small whole numbers, and checks the result against the reference.
simt::cublas_double seen_in(const conv_problem& problem, bool bias = false, bool residual = false,
                            const simt::cublas_double& told = {}) {
  conv_operands operands(problem);
  const auto whole = [](const ops::shape& at) {
    return static_cast<double>((at.n + at.c + at.w) % 7);
  };
  for (const test_tensor* each : {&operands.input, &operands.output, &operands.filter})
    each->fill(whole);
  if (bias) operands.add_bias().fill(whole);
  if (residual) operands.add_residual().fill(whole);
  static_cast<void>(operands.take_result());
  the_cublas = told;
  require_success(run_conv(subject_of(engine::simt_cublas), operands));
  const test_tensor got = operands.take_result();
  require_success(run_conv(subject_of(engine::reference), operands));
  require_same(got, operands.result());
  return std::exchange(the_cublas, {});
}

}  // namespace

TEST_CASE("plain products go to cuBLAS") {
  for (const ops::layout order : {ops::layout(ops::nchw{}), ops::layout(ops::nhwc{})}) {
    CHECK(seen_in(pointwise(order)).products == 1);
    CHECK(seen_in(pointwise(order, role::backward_data)).products == 1);
    CHECK(seen_in(pointwise(order), false, true).products_with_addend == 1);
  }
  CHECK(seen_in(pointwise(ops::nhwc{}), true).products_with_bias == 1);
  CHECK(seen_in(pointwise(ops::nhwc{}, role::backward_filter)).products == 1);
  INFO("a long product is worth a second pass");
  CHECK(seen_in(pointwise(ops::nchw{}, role::forward, 512), true).products == 1);
}

TEST_CASE("a fully connected layer and a batch of matrices go to cuBLAS") {
  const conv_problem rows{.kind = family::fully_connected,
                          .layout = ops::nhwc{},
                          .input = {3, 8, 1, 1},
                          .outputs = 5,
                          .window = 1};
  CHECK(seen_in(rows, true).products_with_bias == 1);

  using matmul = ops::batch_matmul<ops::f32, simt::backend_with<ops::cublas>>;
  const auto plan = matmul::plan({{2, 1, 2}, ops::with_strides({2, 2}, {1, 2})});
  const std::array<float, 4> both{1, 2, 3, 4};
  std::array<float, 4> product{};
  std::vector<std::byte> workspace(plan->workspace_bytes());
  simt::stream stream;
  require_success(
      plan->run(both.data(), both.data(), product.data(), {workspace, {}, &stream, &stream}));
  stream.wait();
  CHECK(product == std::array<float, 4>{5, 11, 11, 25});
  CHECK(std::exchange(the_cublas, {}).products == 1);
}

TEST_CASE("other products do not") {
  CHECK(seen_in(pointwise(ops::nchw44{})).products == 0);
  CHECK(seen_in(pointwise(ops::nchw{}), true).products == 0);
  conv_problem problem = pointwise(ops::nhwc{});
  problem.activation = ops::relu{};
  CHECK(seen_in(problem).products == 0);
  problem = pointwise(ops::nhwc{});
  problem.stride = 2;
  CHECK(seen_in(problem).products == 0);
}

TEST_CASE("cuBLAS gets no sum of more than 4096 terms") {
  CHECK(seen_in(pointwise(ops::nhwc{}, role::forward, 4096)).products == 1);
  CHECK(seen_in(pointwise(ops::nhwc{}, role::forward, 4097)).products == 0);
  conv_problem gradient = pointwise(ops::nhwc{}, role::backward_filter, 3);
  gradient.input = {3, 3, 1, 3000};
  INFO("a batch of whole slices, and the rest");
  CHECK(seen_in(gradient).products == 2);
  const auto workspace_for = [](index_t inputs) {
    const conv_problem wide{.kind = family::local, .input = {64, inputs, 1, 1}, .outputs = 128};
    return subject_of(engine::simt_cublas).plan_conv(wide)->workspace_bytes();
  };
  CHECK(workspace_for(4096) > 4 << 20);
  CHECK(workspace_for(4097) < 4 << 20);
}

TEST_CASE("a wide local layer goes to cuBLAS, in runs that bound its workspace") {
  conv_problem wide{.kind = family::local, .input = {64, 1, 1, 2}, .outputs = 128};
  CHECK(seen_in(wide, true).products == 1);
  wide.outputs = 127;
  CHECK(seen_in(wide).products == 0);
  wide.outputs = 128;
  wide.input.w = 770;
  CHECK(seen_in(wide).products == 2);
  wide.input = {64, 16, 1000, 1000};
  CHECK(subject_of(engine::simt_cublas).plan_conv(wide)->workspace_bytes() < 30 << 20);
}

TEST_CASE("wide dense layers go to cuBLAS, in runs that bound their workspace") {
  conv_problem wide{.kind = family::conv2d,
                    .layout = ops::nhwc{},
                    .input = {1, 4, 16, 16},
                    .outputs = 128,
                    .window = 3,
                    .padding = 1};
  CHECK(seen_in(wide, true, true).products == 1);
  CHECK(seen_in(wide, true, true, {.finds_algorithms = false}).products == 0);
  wide.outputs = 127;
  CHECK(seen_in(wide).products == 0);
  wide.outputs = 128;
  wide.input = {64, 64, 1000, 1000};
  CHECK(subject_of(engine::simt_cublas).plan_conv(wide)->workspace_bytes() < 30 << 20);

  INFO("one product for each phase");
  wide.kind = family::conv_transpose;
  wide.input = {1, 4, 17, 17};
  wide.stride = 2;
  CHECK(seen_in(wide, true).products == 4);

  INFO("the sums of these pixels take more than one run");
  conv_problem strided = pointwise(ops::nhwc{}, role::forward, 2);
  strided.input = {1, 2, 1, 600};
  strided.outputs = 21000;
  strided.stride = 2;
  CHECK(seen_in(strided).products == 2);
}

TEST_CASE("our own kernel runs where cuBLAS has none") {
  CHECK(seen_in(pointwise(ops::nhwc{}), true, false, {.finds_algorithms = false}).products == 0);
  CHECK(seen_in(pointwise(ops::nhwc{}), true, false, {.matmul_status = CUBLAS_STATUS_NOT_SUPPORTED})
            .products == 0);
}

TEST_CASE("a failure of cuBLAS comes back") {
  const conv_operands operands(pointwise(ops::nhwc{}));
  the_cublas = {.matmul_status = CUBLAS_STATUS_EXECUTION_FAILED};
  check_error(run_conv(subject_of(engine::simt_cublas), operands), ops::errc::device_failure,
              "cublasLtMatmul failed with CUBLAS_STATUS_EXECUTION_FAILED");
  CHECK(operands.output.is_untouched());
  the_cublas = {};
}

TEST_CASE("TF32 is used only on request, and cuBLAS only with a handle") {
  CHECK(seen_in(pointwise(ops::nhwc{})).last_compute == CUBLAS_COMPUTE_32F);
  using kernel = ops::conv1x1<ops::f32, ops::nhwc, simt::backend_with<ops::cublas_tf32>>;
  const auto plan = kernel::plan({.input = {1, 2, 1, 1}, .outputs = 2});
  const std::array<float, 2> src{1, 2};
  const std::array<float, 4> filter{3, 4, 5, 6};
  std::vector<std::byte> workspace(plan->plain_workspace_bytes());
  for (const bool has_handle : {false, true}) {
    std::array<float, 2> dst{};
    simt::stream stream;
    require_success(plan->run({src.data(), plan->input_shape()},
                              {filter.data(), plan->filter_shape()}, {},
                              {dst.data(), plan->output_shape()},
                              {workspace, {}, &stream, has_handle ? &stream : nullptr}));
    stream.wait();
    CHECK(dst == std::array<float, 2>{11, 17});
    CHECK(the_cublas.products == (has_handle ? 1 : 0));
  }
  CHECK(std::exchange(the_cublas, {}).last_compute == CUBLAS_COMPUTE_32F_FAST_TF32);
}
