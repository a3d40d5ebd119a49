// Pooling and softmax: against the reference, and against worked values.
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <vector>

#include <ops/backend/reference/pool.hpp>
#include <ops/backend/reference/softmax.hpp>

#include "layers/weightless.hpp"

namespace {

using namespace testing;  // NOLINT(google-build-using-namespace)

void pick_pool_window(ops::pool_problem& p) {
  const auto [h, w] = p.window = one_in(2) ? pick(2, 3) : ops::size2{pick(1, 8), pick(1, 8)};
  p.stride = one_in(2) ? pick(1, 2) : ops::size2{pick(1, 5), pick(1, 5)};
  p.padding = {pick(0, h - 1), pick(0, w - 1), pick(0, h - 1), pick(0, w - 1)};
  p.counts_padding = one_in(2);
  p.input.h += ops::detail::greater(h - p.input.h - p.padding.top - p.padding.bottom, 0);
  p.input.w += ops::detail::greater(w - p.input.w - p.padding.left - p.padding.right, 0);
  note("window and stride " + to_string({h, w, p.stride.h, p.stride.w}) + ", padding " +
       to_string({p.padding.top, p.padding.left, p.padding.bottom, p.padding.right}));
}

template <template <class, class, class, class...> class Operator>
void pool_agrees(engine which) {
  constexpr bool averages =
      ops::detail::operator_of<Operator>::type::kind == ops::detail::pooling::mean;
  constexpr bool has_window = std::is_same_v<problem_of<Operator>, ops::pool_problem>;
  check_property(has_window ? 400 : 150, [&] {
    const ops::dtype type = pick_from(signatures_of<Operator>).src;
    const ops::layout order = pick_from(layouts_of<Operator>).src;
    problem_of<Operator> problem{.input = pick_tensor_shape(), .src = pick_codes(type)};
    if (averages) problem.dst = pick_codes(type);
    ops::size2 window{problem.input.h, problem.input.w};
    if constexpr (has_window) {
      pick_pool_window(problem);
      window = problem.window;
    }
    const test_tensor src = pick_tensor(type, order, problem.input);
    if (type.is_float() && one_in(4)) {
      const auto [n, c, h, w] = problem.input;
      src.set({n - 1, c / 2, h / 2, w / 2}, std::numeric_limits<double>::quiet_NaN());
    }
    // A sum of values up to 1 goes down the window and then across, and is scaled.
    const auto roundings = static_cast<double>(averages ? window.h + window.w + 2 : 0);
    require_close(result_of(which, plan_on<Operator>(which, type, order, problem), src),
                  result_of(engine::reference,
                            plan_on<Operator>(engine::reference, type, order, problem), src),
                  within_roundings(type, roundings));
  });
}

void softmax_agrees(engine which) {
  check_property(300, [&] {
    const ops::dtype type = pick_from(signatures_of<ops::softmax>).src;
    const ops::layout order = pick_from(layouts_of<ops::softmax>).src;
    const ops::shape size =
        one_in(3) ? ops::shape{pick(1, 3), pick(1, 1100), 1, 1} : pick_tensor_shape();
    const test_tensor src = pick_tensor(type, order, size);
    // Without its maximum taken off, the first would overflow.
    if (one_in(3)) src.set({}, pick_from(std::array{500.0, -HUGE_VAL, std::nan("")}));
    const auto plan = plan_on<ops::softmax>(which, type, order, {size});
    const test_tensor got = result_of(which, plan, src);
    tolerance allowed = within_roundings(type, static_cast<double>(size.c + 12));
    allowed.absolute = type == ops::f16{} ? 0x1p-24 : 0;
    const test_tensor expected = result_of(
        engine::reference, plan_on<ops::softmax>(engine::reference, type, order, {size}), src);
    require_close(got, expected, allowed);
    // Other strides may sum in another order.
    run_into(which, *plan, src, src);
    require_close(src, expected, allowed);
  });
}

}  // namespace

TEST_AGAINST_REFERENCE("max_pool agrees with the reference", pool_agrees<ops::max_pool>)
TEST_AGAINST_REFERENCE("average_pool agrees with the reference", pool_agrees<ops::average_pool>)
TEST_AGAINST_REFERENCE("global_max_pool agrees with the reference",
                       pool_agrees<ops::global_max_pool>)
TEST_AGAINST_REFERENCE("global_average_pool agrees with the reference",
                       pool_agrees<ops::global_average_pool>)
TEST_AGAINST_REFERENCE("softmax agrees with the reference, also in place", softmax_agrees)

TEST_CASE("pooling and softmax give worked values in one call") {
  const std::vector<float> values{-2, -4, -6, -12};
  std::vector<float> out(2);
  const ops::view<const ops::f32, ops::nchw> src(values.data(), {1, 1, 1, 4});
  const ops::view<ops::f32, ops::nchw> two(out.data(), {1, 1, 1, 2});
  ops::pool_problem pairs{.window = {1, 2}, .stride = 2, .padding = {0, 1, 0, 0}};
  require_success(ops::run_max_pool<ops::reference>(src, two, pairs));
  CHECK(out == std::vector<float>{-2, -4});
  require_success(ops::run_average_pool<ops::reference>(src, two, pairs));
  CHECK(out == std::vector<float>{-2, -5});
  pairs.counts_padding = true;
  require_success(ops::run_average_pool<ops::reference>(src, two, pairs));
  CHECK(out == std::vector<float>{-1, -5});

  const ops::view<const ops::f32, ops::nchw> planes(values.data(), {1, 2, 1, 2});
  const ops::view<ops::f32, ops::nchw> channels(out.data(), {1, 2, 1, 1});
  require_success(ops::run_global_max_pool<ops::reference>(planes, channels));
  CHECK(out == std::vector<float>{-2, -6});
  require_success(ops::run_global_average_pool<ops::reference>(planes, channels));
  CHECK(out == std::vector<float>{-3, -9});

  out = {0, std::log(3.0F)};
  require_success(ops::run_softmax<ops::reference>(channels, channels));
  CHECK(out[0] == doctest::Approx(0.25));
  CHECK(out[1] == doctest::Approx(0.75));
}

TEST_CASE("softmax goes along any axis of an array") {
  static_assert(ops::softmax_along({2, 3, 4, 5, 6}, 2).input == ops::shape{6, 4, 1, 30});
  static_assert(ops::softmax_along({2, 3}, -1).input == ops::shape{2, 3, 1, 1});
  constexpr ops::softmax_problem down = ops::softmax_along({2, 2}, 0);
  std::vector<float> values{0, 7, std::log(3.0F), 7};
  const ops::view<ops::f32, ops::nchw> both(values.data(), down.input);
  require_success(ops::run_softmax<ops::reference>(both, both, down));
  CHECK(values[0] == doctest::Approx(0.25));
  CHECK(values[1] == 0.5F);

  using softmax = ops::softmax<ops::f32, ops::nchw, ops::reference>;
  CHECK_FALSE(softmax::plan(ops::softmax_along({2, 3}, 2)));
  CHECK_FALSE(softmax::plan(ops::softmax_along({2, 3}, -3)));
  CHECK_FALSE(softmax::plan(ops::softmax_along({-2, -2, 3}, 2)));
}

TEST_CASE("pooling names what it refuses") {
  using most = ops::max_pool<ops::qs8, ops::nhwc, ops::reference>;
  const ops::shape size{1, 4, 5, 5};
  check_error(most::plan({.input = size}).error(), ops::errc::invalid_problem, "window: give it");
  check_error(most::plan({.input = size, .window = 2, .padding = 2}).error(),
              ops::errc::invalid_problem, "padding: each side must be shorter than the 2x2 window");
  check_error(most::plan({.input = size, .window = 6}).error(), ops::errc::invalid_problem,
              "window: it spans 6");
  check_error(most::plan({.input = size, .window = 2, .src = {1}, .dst = {2}}).error(),
              ops::errc::invalid_problem, "a maximum keeps the quantizer");
  using mean = ops::global_average_pool<ops::qs8, ops::nhwc, ops::reference>;
  check_error(mean::plan({.input = {1, 1, 4096, 4096}, .src = {1}}).error(), ops::errc::overflow,
              "at most 8388608 codes");
}
