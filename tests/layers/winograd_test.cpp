// conv2d by Winograd's method: against the reference, at its limits, and what it refuses.
#include <cmath>
#include <cstddef>
#include <vector>

#include <ops/backend/reference/convolution.hpp>

#include "conv/agreement.hpp"
#include "conv/generate.hpp"
#include "layers/dense_sample.hpp"
#include "support/check.hpp"
#include "support/threads.hpp"

namespace winograd_tests {
namespace {

using namespace testing;  // NOLINT(google-build-using-namespace)

subject with_tile(engine which, int tile) {
  subject made = subject_of(which);
  made.plan_conv = [=](const conv_problem& p) {
    return plan_winograd(which, tile, p.types, {p.input_layout.value_or(p.layout), p.layout},
                         {p.input, p.outputs, p.groups, p.window, p.stride, p.padding, p.dilation,
                          p.flip, p.activation, p.quantization});
  };
  return made;
}

conv_problem pick_layer(conv_problem p) {
  p.groups = one_in(5) ? 2 : 1;
  p.input = {one_in(4) ? 2 : 1, p.groups * pick(1, 36), pick(3, 13), pick(3, 13)};
  p.outputs = p.groups * pick(1, 40);
  if (one_in(4)) {  // Several passes, and several panels.
    p.input = {1, p.groups * pick(100, 230), pick(3, 5), pick(3, 5)};
    p.outputs = p.groups * pick(1, 70);
  } else if (one_in(3)) {  // Several blocks, down and across.
    p.input = {1, p.groups * pick(1, 5), pick(3, 30), pick(60, 80)};
    p.outputs = p.groups * pick(1, 9);
  }
  p.padding = one_in(3) ? ops::padding{pick(0, 6), pick(0, 6), pick(0, 6), pick(0, 6)} : 1;
  p.flip = one_in(4);
  return pick_epilogue(p);
}

template <int Tile>
void agrees(engine which) {
  for (const ops::kernel_info& each : winograd_sample<ops::reference, Tile>::contents()) {
    const conv_problem kernel{.kind = family::conv2d,
                              .types = each.key.types,
                              .layout = each.key.layout.dst,
                              .window = 3,
                              .input_layout = each.key.layout.src};
    const auto property = [&] {
      const conv_problem p = pick_layer(kernel);
      // F(2x2) only adds and halves, so it is exact wherever the direct sum is.
      const double error = 5e-6 * std::sqrt(static_cast<double>(p.sum_length()));
      require_agreement(with_tile(which, Tile), p,
                        Tile == 2 ? method_traits{} : method_traits{error, true});
    };
    check_property(25, property, kernel.describe());
  }
}

void small_tiles_agree(engine which) { agrees<2>(which); }
void large_tiles_agree(engine which) { agrees<4>(which); }

void largest_sums_of_codes_are_exact(engine which) {
  conv_problem p{.kind = family::conv2d,
                 .types = {ops::qa8{}, ops::qa8{}, ops::qa8{}},
                 .layout = ops::nhwc{},
                 .input = {1, 896, 4, 4},
                 .outputs = 3,
                 .window = 3,
                 .quantization = {{1, 0}, {1, 255}, {0x1p22F, 200}}};
  const conv_operands operands(p);
  operands.input.fill([](const ops::shape& /*at*/) { return 255; });
  operands.fill_filter([](const tap& /*at*/) { return 0; });
  require_success(run_conv(with_tile(which, 2), operands));
  CHECK(operands.result().get({0, 2, 1, 1}) == 200 - 125);  // 896 * 9 * 255 * 255 / 2^22.
  ++p.input.c;
  check_error(with_tile(which, 2).plan_conv(p).error(), ops::errc::missing_kernel, "conv2d");
}

void a_nan_spoils_only_its_tiles(engine which) {
  const conv_operands operands({.kind = family::conv2d,
                                .layout = ops::nhwc{},
                                .input = {1, 3, 10, 10},
                                .outputs = 2,
                                .window = 3,
                                .activation = ops::relu{}});
  operands.input.fill([](const ops::shape& at) { return at.h == 2 && at.w == 2 ? NAN : 1; });
  operands.fill_filter([](const tap& /*at*/) { return 1; });
  require_success(run_conv(with_tile(which, 4), operands));
  for_each_index(operands.result().shape(), [&](const ops::shape& at) {
    const double got = operands.result().get(at);
    if (at.h < 3 && at.w < 3) CHECK(std::isnan(got));
    if (at.h >= 4 || at.w >= 4) CHECK(got == doctest::Approx(27));
  });
}

void threads_change_nothing(engine which) {
  conv_operands operands({.kind = family::conv2d,
                          .layout = ops::nchw16c{},
                          .input = {2, 40, 40, 50},
                          .outputs = 70,
                          .window = 3,
                          .padding = 1});
  operands.input.randomize(1);
  operands.filter.randomize(2);
  require_success(run_conv(with_tile(which, 4), operands));
  const test_tensor alone = operands.take_result();
  racing_executor threads(3);
  require_success(run_conv(with_tile(which, 4), operands, {.threads = threads}));
  CHECK(threads.times_used() == 1);
  require_same(operands.result(), alone);
}

void weights_of_another_tile_are_refused(engine which) {
  const ops::conv2d_problem problem{.input = {1, 4, 6, 6}, .outputs = 4, .window = 3};
  const auto small = plan_winograd(which, 2, ops::f32{}, ops::nhwc{}, problem);
  const auto large = plan_winograd(which, 4, ops::f32{}, ops::nhwc{}, problem);
  const std::vector<float> ones(144, 1);
  std::vector<float> out(64);
  std::vector<std::byte> storage(large->packed_bytes());
  std::vector<std::byte> workspace(small->workspace_bytes());
  const auto packed =
      large->pack(ops::filter_view<const ops::f32>(ones.data(), {4, 4, 3, 3}), {}, storage);
  check_error(small->run(ops::view<const ops::f32, ops::nhwc>(ones.data(), problem.input), *packed,
                         ops::view<ops::f32, ops::nhwc>(out.data(), {1, 4, 4, 4}), {workspace}),
              ops::errc::wrong_weights, "another kernel");
}

}  // namespace

TEST_ON_EACH_ISA("winograd<2> agrees with the reference", small_tiles_agree)
TEST_ON_EACH_ISA("winograd<4> agrees with the reference", large_tiles_agree)
TEST_ON_EACH_ISA("winograd<2> has room for the largest sums", largest_sums_of_codes_are_exact)
TEST_ON_EACH_ISA("winograd<4> keeps a NaN to its tiles", a_nan_spoils_only_its_tiles)
TEST_ON_EACH_ISA("threads: winograd gives the same bits", threads_change_nothing)
TEST_ON_EACH_ISA("winograd refuses the weights of another tile",
                 weights_of_another_tile_are_refused)

TEST_CASE("winograd refuses other windows") {
  using kernel = ops::conv2d<ops::f32, ops::nhwc, ops::reference, ops::winograd<4>>;
  const ops::conv2d_problem usual{.input = {1, 4, 9, 9}, .outputs = 4, .window = 3};
  CHECK(kernel::plan(usual));
  for (const auto field : {&ops::conv2d_problem::window, &ops::conv2d_problem::stride,
                           &ops::conv2d_problem::dilation}) {
    ops::conv2d_problem other = usual;
    other.*field = 2;
    check_error(kernel::plan(other).error(), ops::errc::option_mismatch, "a window of 3x3");
  }
}

}  // namespace winograd_tests
