// Sums of very many positive terms, against the reference, which sums in double.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include <ops/bias.hpp>
#include <ops/pool.hpp>
#include <ops/softmax.hpp>

#include "conv/long_sums.hpp"
#include "layers/weightless.hpp"

namespace {

using namespace testing;  // NOLINT(google-build-using-namespace)

constexpr double infinity = std::numeric_limits<double>::infinity();

// Whole numbers so small that a block of them has an exact sum, and a few blocks do not.
test_tensor long_terms(ops::dtype type, ops::layout order, const ops::shape& size) {
  test_tensor made(type, order, size, pick_placement());
  note(made.describe());
  fill_from_range(made, 10000, 16000);
  return made;
}

template <template <class, class, class, class...> class Operator>
void require_reference_result(engine which, const problem_of<Operator>& problem,
                              const test_tensor& src, double roundings) {
  const auto on = [&](engine each) {
    return result_of(each, plan_on<Operator>(each, src.view().dtype, src.view().layout, problem),
                     src);
  };
  tolerance allowed = within_roundings(src.view().dtype, roundings);
  allowed.absolute = 0;
  require_close(on(which), on(engine::reference), allowed);
}

void check_global_mean(engine which, ops::dtype type, ops::layout order, const ops::shape& size) {
  check_property(1, [&] {
    require_reference_result<ops::global_average_pool>(which, {size}, long_terms(type, order, size),
                                                       long_sum_roundings);
  });
}

void long_means(engine which) {
  // A 4K frame as one row has far more blocks than a block has terms.
  check_global_mean(which, ops::f32{}, ops::nchw{}, {1, 1, 1, 2160 * 3840});
  for (const ops::layout order : {ops::layout(ops::nchw{}), ops::layout(ops::nhwc{}),
                                  ops::layout(ops::nchw44{}), ops::layout(ops::nchw64{})}) {
    for (const ops::dtype type : std::vector<ops::dtype>{ops::f32{}, ops::f16{}, ops::bf16{}})
      check_global_mean(which, type, order, {1, 3, 9001, 2});
    check_global_mean(which, ops::f32{}, order, {1, 70, 1, 5001});
    for (const ops::size2 window : {ops::size2{1, 5001}, ops::size2{5001, 1}}) {
      for (const index_t stride : {1, 7}) {
        const ops::pool_problem problem{.input = {1, 3, window.h + 8, window.w + 8},
                                        .window = window,
                                        .stride = stride,
                                        .padding = {window.h / 999, window.w / 999}};
        check_property(1, [&] {
          require_reference_result<ops::average_pool>(
              which, problem, long_terms(ops::f32{}, order, problem.input), long_sum_roundings);
        });
      }
    }
  }
}

// Sums of codes are integers, so the most that a mean takes must still fit.
void longest_mean_of_codes(engine which) {
  const ops::shape size{1, 1, 2048, 4096};
  for (const std::int32_t code : {0, 255}) {
    check_property(1, [&] {
      const test_tensor src(ops::qa8{}, ops::nchw{}, size);
      std::ranges::fill(src.bytes(), static_cast<std::byte>(code));
      const auto plan = plan_on<ops::global_average_pool>(which, ops::qa8{}, ops::nchw{},
                                                          {size, {1, 255 - code}});
      require(result_of(which, plan, src).get({}) == code, "the mean of equal codes is that code");
    });
  }
}

void long_softmax(engine which) {
  // The lanes are channels in the first, and pixels in the second.
  for (const ops::shape& size : {ops::shape{1, 4000003, 1, 1}, ops::shape{1, 100003, 1, 9}}) {
    check_property(1, [&] {
      const test_tensor src(ops::f32{}, size.w == 1 ? ops::layout(ops::nhwc{}) : ops::nchw{}, size);
      src.randomize(pick_seed());
      // Exponentials are rounded, and so are their sums within a block.
      require_reference_result<ops::softmax>(which, {size}, src, 4 * long_sum_roundings);
    });
  }
}

void require_bias_gradient(engine which, const test_tensor& gradient) {
  const auto on = [&](engine each) {
    const ops::shape size = gradient.shape();
    const auto plan = plan_on<ops::bias_backward>(each, ops::f32{}, gradient.view().layout, {size});
    require_success(plan);
    test_tensor sums(ops::f32{}, ops::nchw{}, {1, 1, 1, size.c});
    require_success(plan->run(gradient.view(),
                              {sums.view().data, ops::f32{}, static_cast<std::size_t>(size.c)}));
    return sums;
  };
  require_close(on(which), on(engine::reference), {0, long_sum_roundings * 0x1p-24});
}

void long_bias_gradients(engine which) {
  for (const ops::shape& size : {ops::shape{100003, 9, 1, 1}, ops::shape{1, 3, 1080, 1920}}) {
    check_property(
        1, [&] { require_bias_gradient(which, long_terms(ops::f32{}, ops::nchw{}, size)); });
  }
}

void check_long_sums(engine which, std::vector<conv_problem> problems,
                     const std::vector<ops::layout>& layouts) {
  for (conv_problem& problem : problems) {
    for (const ops::layout order : layouts) {
      problem.layout = order;
      check_property(1, [&] { require_long_sums(subject_of(which), problem); });
    }
  }
}

void long_filter_gradients(engine which) {
  constexpr role pass = role::backward_filter;
  constexpr ops::signature halves{ops::f16{}, ops::f16{}, ops::f32{}};
  check_long_sums(which,
                  {{.pass = pass, .input = {1, 8, 150, 151}, .window = 3, .padding = 1},
                   {.pass = pass,
                    .input = {1, 4, 3, 30001},
                    .window = 3,
                    .stride = 2,
                    .padding = 2,
                    .dilation = {1, 2}},
                   {.pass = pass, .input = {1, 4, 2, 20001}, .window = 3, .padding = 1},
                   {.pass = pass, .input = {3001, 8, 3, 3}, .window = 3, .padding = 1},
                   {.pass = pass, .types = halves, .input = {20001, 3, 2, 2}, .window = 2},
                   {.kind = family::conv1x1, .pass = pass, .input = {1, 9, 150, 151}, .outputs = 7},
                   {.kind = family::conv1x1,
                    .pass = pass,
                    .types = halves,
                    .input = {20001, 3, 1, 1},
                    .outputs = 5},
                   {.kind = family::local,
                    .pass = pass,
                    .input = {20001, 2, 2, 2},
                    .outputs = 3,
                    .window = {2, 1}}},
                  {ops::nhwc{}, ops::nchw44{}});
}

void long_forward_sums(engine which) {
  check_long_sums(
      which,
      {{.kind = family::conv1x1, .input = {1, 20001, 1, 33}, .outputs = 2},
       {.kind = family::conv1x1, .input = {1, 2 * 20006, 1, 1}, .outputs = 38, .groups = 2},
       {.kind = family::fully_connected, .input = {2, 401, 7, 7}, .outputs = 17, .window = 7},
       {.kind = family::conv2d, .input = {1, 2301, 3, 5}, .outputs = 9, .window = 3},
       {.kind = family::conv2d, .input = {1, 3, 81, 96}, .outputs = 2, .window = 81},
       {.kind = family::local, .input = {1, 2301, 3, 4}, .outputs = 9, .window = 3},
       {.kind = family::local, .input = {3, 2301, 3, 4}, .outputs = 3, .window = 3}},
      {ops::nchw{}, ops::nhwc{}, ops::nchw16c{}});
}

void long_data_gradients(engine which) {
  constexpr role pass = role::backward_data;
  check_long_sums(which,
                  {{.pass = pass, .input = {1, 3, 1, 3}, .multiplier = 20001},
                   {.kind = family::conv1x1, .pass = pass, .input = {1, 5, 2, 3}, .outputs = 20001},
                   {.kind = family::local, .pass = pass, .input = {2, 2, 1, 1}, .outputs = 300001}},
                  {ops::nchw44{}});
}

// An infinity in the first block passes through every later compensation.
void long_sums_keep_infinities(engine which) {
  constexpr index_t length = 9001;
  for (const double last : {1.0, infinity, -infinity, std::nan("")}) {
    check_property(1, [&] {
      note("infinity first, and last " + std::to_string(last));
      const ops::shape size{1, 2, 1, length};
      const test_tensor src = long_terms(ops::f32{}, ops::nchw{}, size);
      src.set({}, infinity);
      src.set({0, 0, 0, length - 1}, last);
      require_reference_result<ops::global_average_pool>(which, {size}, src, long_sum_roundings);
      require_bias_gradient(which, src);
      require_long_sums(
          subject_of(which),
          {.kind = family::conv1x1, .layout = ops::nhwc{}, .input = {1, length, 1, 2}},
          [&](const test_tensor& input) {
            input.set({}, infinity);
            input.set({0, length - 1, 0, 0}, last);
          });
    });
  }
}

}  // namespace

TEST_ON_EACH_ISA("large extents: means do not drift", long_means)
TEST_ON_EACH_ENGINE("large extents: a mean of codes does not overflow", longest_mean_of_codes)
TEST_ON_EACH_ISA("large extents: softmax does not drift", long_softmax)
TEST_ON_EACH_ISA("large extents: bias gradients do not drift", long_bias_gradients)
TEST_ON_EACH_ISA("large extents: filter gradients do not drift", long_filter_gradients)
TEST_ON_EACH_ISA("large extents: forward sums do not drift", long_forward_sums)
TEST_ON_EACH_ISA("large extents: data gradients do not drift", long_data_gradients)
TEST_ON_EACH_ISA("sums of several blocks keep infinities and NaN", long_sums_keep_infinities)
