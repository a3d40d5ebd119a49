// Each long float sum of the GPU kernels keeps its small terms. The first term is so large that
// adding a one, or a whole block of ones, leaves it as it is: a kernel that adds one after another
// loses thousands here, as it would lose millions in a sum of ordinary values.
#include <cmath>
#include <limits>
#include <vector>

#include "support/check.hpp"
#include "support/conv_run.hpp"

namespace {

using namespace testing;  // NOLINT(google-build-using-namespace)

constexpr double large = 0x1p32;
constexpr double step_at_large = 512;  // Between neighbouring floats.

// Each reaches one kernel, and leaves a sum to as few threads as that kernel allows.
std::vector<conv_problem> long_problems() {
  using enum family;
  using enum role;
  const ops::signature floats{ops::f32{}, ops::f32{}, ops::f32{}};
  const ops::signature halves{ops::bf16{}, ops::bf16{}, ops::f32{}};
  const ops::layout nhwc = ops::nhwc{};
  return {
      {depthwise, forward, floats, nhwc, {1, 4, 3, 1700}, 1, 1, 1, {3, 1700}},
      {depthwise, forward, floats, ops::nchw{}, {1, 1, 66, 66}, 1, 1, 1, 66},
      {depthwise, backward_data, floats, nhwc, {1, 1, 1, 1}, 5000},
      {depthwise, backward_filter, floats, nhwc, {1, 31, 1, 4007}, 1, 1, 1, {1, 8}},
      {conv1x1, forward, floats, nhwc, {1, 4200, 1, 33}, 1, 33},
      {conv1x1, backward_data, floats, nhwc, {1, 2, 1, 1}, 1, 4200},
      {conv1x1, backward_filter, floats, ops::nchw{}, {1, 2, 1, 1000}, 1, 2},
      {conv1x1, backward_filter, halves, ops::nchw{}, {1, 2, 1, 1000}, 1, 2},
      {local, forward, floats, nhwc, {1, 8200, 1, 1}, 1, 36},
      {local, backward_data, floats, nhwc, {1, 1, 1, 1}, 1, 4200},
      {local, backward_filter, floats, nhwc, {4200, 33, 1, 1}, 1, 33},
  };
}

// The first result of a sum of `first` and ones.
double sum_after(double first, const conv_problem& problem, engine which) {
  conv_operands operands(problem);
  for (const test_tensor* each : {&operands.input, &operands.output, &operands.filter})
    each->fill([](const ops::shape& /*at*/) { return 1; });
  (problem.pass == role::forward ? operands.input : operands.output).set({0, 0, 0, 0}, first);
  static_cast<void>(operands.take_result());
  require_success(run_conv(subject_of(which), operands));
  return operands.result().get({0, 0, 0, 0});
}

void small_terms_count(engine which) {
  for (const conv_problem& problem : long_problems()) {
    INFO(problem.describe());
    const auto ones = static_cast<double>(problem.sum_length() - 1);
    CHECK(std::abs(sum_after(large, problem, which) - large - ones) <= step_at_large);
  }
}

void infinity_stays(engine which) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const conv_problem problem{.kind = family::conv1x1, .input = {1, 300, 1, 1}};
  CHECK(sum_after(infinity, problem, which) == infinity);
  CHECK(sum_after(-infinity, problem, which) == -infinity);
  CHECK(std::isnan(sum_after(std::numeric_limits<double>::quiet_NaN(), problem, which)));
}

// The library may lose the ones of one slice, of 4096 pixels, and no more.
void library_sums_slices(engine which) {
  constexpr index_t pixels = (5 * 4096) + 100;
  const conv_problem problem{.kind = family::conv1x1,
                             .pass = role::backward_filter,
                             .layout = ops::nhwc{},
                             .input = {1, 2, 1, pixels},
                             .outputs = 3};
  CHECK(sum_after(1, problem, which) == pixels);
  CHECK(std::abs(sum_after(large, problem, which) - large - pixels) <= 4096 + step_at_large);
}

}  // namespace

// Neither the warp's size nor the thread order changes these sums, so two executors are enough.
TEST_ON_DEVICE("long sums keep their small terms", small_terms_count, simt32)
TEST_ON_DEVICE("long sums keep their small terms", small_terms_count, simt64_reversed)
TEST_ON_DEVICE("long sums keep their small terms", small_terms_count, cuda)
TEST_ON_DEVICE("long sums keep their small terms", small_terms_count, hip)
TEST_ON_EACH_DEVICE("long sums keep an infinity", infinity_stays)
TEST_WITH_EACH_LIBRARY("long sums go to the library in slices", library_sums_slices)
