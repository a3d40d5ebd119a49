// conv_transpose: against the reference, and against worked values.
#include <algorithm>
#include <cstddef>
#include <vector>

#include <ops/backend/reference/convolution.hpp>

#include "conv/agreement.hpp"
#include "conv/generate.hpp"
#include "layers/dense_sample.hpp"
#include "support/check.hpp"

namespace transposed {
namespace {

using namespace testing;  // NOLINT(google-build-using-namespace)

ops::size2 pick_both(index_t lowest, index_t highest) {
  return {pick(lowest, highest), pick(lowest, highest)};
}

conv_problem pick_transposed(conv_problem p) {
  p.groups = one_in(4) ? pick(2, 3) : 1;
  const bool is_large = one_in(8);
  const ops::size2 image = is_large ? pick_both(14, 20) : pick_both(1, 7);
  p.input = {pick(1, 2), p.groups * pick(1, is_large ? 4 : 40), image.h, image.w};
  p.outputs = p.groups * (one_in(3) ? 16 * pick(1, is_large ? 1 : 5) : pick(1, 20));
  p.window = pick_both(1, is_large ? 3 : 5);
  p.stride = pick_both(1, is_large ? 2 : 4);
  if (one_in(3)) p.dilation = pick_both(1, 4);
  if (one_in(3)) p.output_padding = pick_both(0, 3);
  // Any padding that leaves an output.
  p.padding.top = pick(0, std::min<index_t>(p.output().h - 1, 6));
  p.padding.left = pick(0, std::min<index_t>(p.output().w - 1, 6));
  p.padding.bottom = pick(0, std::min<index_t>(p.output().h - 1, 3));
  p.padding.right = pick(0, std::min<index_t>(p.output().w - 1, 3));
  return p;
}

void agrees(engine which) {
  for (const ops::kernel_info& each : transposed_sample<ops::reference>::contents()) {
    const conv_problem kernel{.kind = family::conv_transpose,
                              .types = each.key.types,
                              .layout = each.key.layout.dst,
                              .input_layout = each.key.layout.src};
    check_property(
        10, [&] { require_agreement(subject_of(which), pick_epilogue(pick_transposed(kernel))); },
        kernel.describe());
  }
}

// A library gets the phases that have many pixels and outputs, and some taps.
[[maybe_unused]] void wide_layers_agree(engine which) {
  check_property(15, [&] {
    conv_problem p{.kind = family::conv_transpose, .layout = ops::nhwc{}};
    if (one_in(2)) p.types = {ops::f16{}, ops::f16{}, ops::f16{}};
    p.input = {1, 8, 16, pick(15, 17)};
    p.outputs = pick(128, 133);
    p.window = pick_both(1, 4);
    p.stride = pick_both(1, 2);
    p.padding = pick(0, 1);
    require_agreement(subject_of(which), pick_epilogue(p));
  });
}

using plain = ops::conv_transpose<ops::f32, ops::nchw, ops::reference>;

}  // namespace

TEST_AGAINST_REFERENCE("conv_transpose agrees with the reference", agrees)
TEST_WITH_EACH_LIBRARY("conv_transpose agrees through a library", wide_layers_agree)

TEST_CASE("conv_transpose gives worked values in one call") {
  const std::vector<float> image{1, 10};
  const std::vector<float> filter{1, 2, 3, 4, 5, 6};
  const std::vector<float> bias{0.5F};
  const ops::view<const ops::f32, ops::nchw> src(image.data(), {1, 1, 1, 2});
  const ops::filter_view<const ops::f32> weights(filter.data(), {1, 1, 2, 3});

  // The rows are 1 2 13 20 30 and 4 5 46 50 60, less their first column, and with one more.
  std::vector<float> out(10);
  require_success(ops::run_conv_transpose<ops::reference>(
      src, weights, bias, ops::view<ops::f32, ops::nchw>(out.data(), {1, 1, 2, 5}),
      {.stride = 2, .padding = {0, 1, 0, 0}, .output_padding = {0, 1}}));
  CHECK(out == std::vector{2.5F, 13.5F, 20.5F, 30.5F, 0.5F, 5.5F, 46.5F, 50.5F, 60.5F, 0.5F});

  out.assign(12, -1);
  require_success(ops::run_conv_transpose<ops::reference>(
      src, weights, {}, ops::view<ops::f32, ops::nchw>(out.data(), {1, 1, 2, 6}),
      {.dilation = {1, 2}}));
  CHECK(out == std::vector<float>{1, 10, 2, 20, 3, 30, 4, 40, 5, 50, 6, 60});
}

TEST_CASE("conv_transpose refuses what it cannot do") {
  const ops::conv_transpose_problem good{.input = {1, 1, 2, 2}, .outputs = 1, .window = 3};
  const auto error_of = [&](const auto& change) {
    ops::conv_transpose_problem problem = good;
    change(problem);
    return plain::plan(problem).error();
  };
  const ops::errc invalid = ops::errc::invalid_problem;
  check_error(error_of([](auto& p) { p.padding = 2; }), invalid, "it cuts 4 off the height");
  check_error(error_of([](auto& p) { p.output_padding = -1; }), invalid, "output_padding: it is");
  check_error(error_of([](auto& p) { p.stride = {32, 33}; }), invalid, "at most 1024");
  check_error(error_of([](auto& p) {
                p.input.h = ops::detail::checked::limit / 4;
                p.stride = 8;
              }),
              ops::errc::overflow, "output");
}

TEST_CASE("conv_transpose's packed weights go with one stride") {
  const auto first = plain::plan({.input = {1, 1, 1, 1}, .outputs = 1, .window = 1, .stride = 2});
  const auto other = plain::plan({.input = {1, 1, 1, 1}, .outputs = 1, .window = 1, .stride = 3});
  const float one = 1;
  float out = 0;
  std::vector<std::byte> storage(first->packed_bytes());
  const auto weights = first->pack(ops::filter_view<const ops::f32>(&one, {1, 1, 1, 1}), storage);
  check_error(other->run(ops::view<const ops::f32, ops::nchw>(&one, {1, 1, 1, 1}), *weights,
                         ops::view<ops::f32, ops::nchw>(&out, {1, 1, 1, 1})),
              ops::errc::wrong_weights, "stride");
}

}  // namespace transposed
