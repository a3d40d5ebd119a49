// The elementwise operators: against the reference, and against worked values.
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include <ops/backend/reference/elementwise.hpp>

#include "layers/weightless.hpp"

namespace {

using namespace testing;  // NOLINT(google-build-using-namespace)

ops::activation pick_function(ops::dtype type) {
  const std::array all{ops::identity::value,   ops::relu::value,         ops::clamp(-0.3F, 0.6F),
                       ops::hard_swish::value, ops::hard_sigmoid::value, ops::sigmoid::value,
                       ops::silu::value};
  const ops::activation f = all.at(static_cast<std::size_t>(pick(0, type.is_float() ? 6 : 4)));
  note("activation " + std::to_string(static_cast<int>(f.function)));
  return f;
}

template <template <class, class, class, class...> class Operator>
void elementwise_agrees(engine which) {
  check_property(400, [&] {
    const ops::signature types = pick_from(signatures_of<Operator>);
    const ops::layout order = pick_from(layouts_of<Operator>).src;
    const test_tensor src = pick_tensor(types.src, order, pick_tensor_shape());
    if (types.src.is_float() && one_in(4)) src.set({}, std::numeric_limits<double>::quiet_NaN());
    problem_of<Operator> problem{src.shape()};
    double roundings = 0;
    if constexpr (requires { problem.src; }) problem.src = pick_codes(types.src);
    if constexpr (requires { problem.dst; }) problem.dst = pick_codes(types.dst);
    if constexpr (requires { problem.activation; }) {
      const ops::activation f = *(problem.activation = pick_function(types.dst));
      if (f == ops::sigmoid::value || f == ops::silu::value) roundings = 8;
    }
    const auto compare = [&](const auto&... others) {
      const auto plan = plan_on<Operator>(which, types, order, problem);
      const test_tensor got = result_of(which, plan, src, others...);
      require_close(
          got,
          result_of(engine::reference, plan_on<Operator>(engine::reference, types, order, problem),
                    src, others...),
          within_roundings(types.dst, roundings));
      if (types.src != types.dst) return;
      run_into(which, *plan, src, src, others...);
      require_same(got, src);
    };
    if constexpr (requires { problem.other; }) {
      const auto [n, c, h, w] = src.shape();
      const auto maybe = [](index_t extent) { return one_in(2) ? 1 : extent; };
      problem.other_input =
          one_in(3) ? src.shape() : ops::shape{maybe(n), maybe(c), maybe(h), maybe(w)};
      problem.other = pick_codes(types.weights);
      compare(pick_tensor(types.weights, order, problem.other_input));
    } else {
      compare();
    }
  });
}

template <class Dtype, class Element>
ops::view<Dtype, ops::nchw> row(std::vector<Element>& values) {
  return {values.data(), {1, 1, 1, std::ssize(values)}};
}

}  // namespace

TEST_AGAINST_REFERENCE("activate agrees with the reference, also in place",
                       elementwise_agrees<ops::activate>)
TEST_AGAINST_REFERENCE("add agrees with the reference, also in place", elementwise_agrees<ops::add>)
TEST_AGAINST_REFERENCE("multiply agrees with the reference, also in place",
                       elementwise_agrees<ops::multiply>)
TEST_AGAINST_REFERENCE("quantize agrees with the reference", elementwise_agrees<ops::quantize>)
TEST_AGAINST_REFERENCE("dequantize agrees with the reference", elementwise_agrees<ops::dequantize>)

TEST_CASE("quantize rounds ties to even and saturates, and dequantize undoes it") {
  std::vector<float> values{0.25F, 0.75F, -0.25F, 1e30F, -1e30F, std::nanf("")};
  std::vector<std::int8_t> codes(6);
  require_success(ops::run_quantize<ops::reference>(row<ops::f32>(values), row<ops::qs8>(codes),
                                                    {.dst = {0.5F, 3}}));
  CHECK(codes == std::vector<std::int8_t>{3, 5, 3, 127, -128, -128});
  require_success(ops::run_dequantize<ops::reference>(row<ops::qs8>(codes), row<ops::f32>(values),
                                                      {.src = {0.5F, 3}}));
  CHECK(values == std::vector<float>{0, 1, 0, 62, -65.5F, -65.5F});
}

TEST_CASE("elementwise operators give worked values in one call") {
  std::vector<float> values{-4, -1.5F, 0, 3};
  std::vector<float> out(4);
  require_success(ops::run_activate<ops::reference>(row<ops::f32>(values), row<ops::f32>(out),
                                                    {.activation = ops::hard_sigmoid{}}));
  CHECK(out == std::vector<float>{0, 0.25F, 0.5F, 1});

  std::vector<float> factor{2};
  require_success(ops::run_multiply<ops::reference>(row<ops::f32>(values), row<ops::f32>(factor),
                                                    row<ops::f32>(out)));
  CHECK(out == std::vector<float>{-8, -3, 0, 6});

  std::vector<std::uint8_t> a{10, 12, 255};
  std::vector<std::uint8_t> b{0, 3, 255};
  require_success(
      ops::run_add<ops::reference>(row<ops::qa8>(a), row<ops::qa8>(b), row<ops::qa8>(a),
                                   {.src = {0.5F, 10}, .other = {1, 1}, .dst = {0.25F, 100}}));
  CHECK(a == std::vector<std::uint8_t>{96, 112, 255});
}

TEST_CASE("elementwise operators name what they refuse") {
  using sum = ops::add<ops::qs8, ops::nchw, ops::reference>;
  const ops::shape size{1, 4, 1, 1};
  check_error(sum::plan({.input = size, .other_input = {1, 2, 1, 1}}).error(),
              ops::errc::invalid_problem,
              "other_input: the channel count is 2, but must be 1 or the input's 4");
  check_error(sum::plan({.input = size, .src = {1}, .dst = {1}}).error(),
              ops::errc::invalid_problem, "other: the scale is zero");
  check_error(sum::plan({.input = size, .src = {1}, .other = {1}, .dst = {1e-40F}}).error(),
              ops::errc::invalid_problem, "dst: the scale is below");
  check_error(sum::plan({.input = size, .activation = ops::silu{}}).error(),
              ops::errc::invalid_problem, "needs a float output");

  std::vector<float> memory{1, 2, 3, 4, 5};
  const auto from = [&](index_t first, index_t count) {
    return ops::view<ops::f32, ops::nchw>(memory.data() + first, {1, 1, 1, count});
  };
  check_error(ops::run_activate<ops::reference>(from(0, 4), from(1, 4), {}), ops::errc::overlap,
              "dst overlaps src");
  check_error(ops::run_add<ops::reference>(from(0, 4), from(0, 1), from(0, 4)), ops::errc::overlap,
              "dst overlaps other");
  CHECK(memory == std::vector<float>{1, 2, 3, 4, 5});
}
