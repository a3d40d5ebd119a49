// The normalisations: against the reference, and against worked values.
#include <array>
#include <cmath>

#include <ops/backend/cpu/normalization.hpp>
#include <ops/backend/reference/normalization.hpp>

#include "arrays/kernel.hpp"

namespace arrays::normalization_test {

using ops::errc, ops::f16, ops::f32;

constexpr std::array layers{kernel_of<ops::layer_normalization, f32>,
                            kernel_of<ops::layer_normalization, f16>};
constexpr auto groups = kernel_of<ops::group_normalization, f32>;
constexpr auto instances = kernel_of<ops::instance_normalization, f32>;

// A mean of 10,000 leaves a float three digits for the deviations, and all of them must count.
template <class Problem>
void agrees_on(engine which, const kernel<Problem>& subject, const Problem& problem,
               index_t channels) {
  const ops::dtype type = subject.output;
  const exact mean = one_in(3) ? 10000 : 0;
  const test_array given = pick_array(type, problem.input, mean - 8, mean + 8, 0x1p-16L);
  const test_array scale = pick_array(type, {channels}, -1, 1, 0x1p-8L);
  const test_array bias = pick_array(type, {channels}, -1, 1, 0x1p-8L);
  const inputs all{&given, &scale, &bias};
  const values got = subject.run(which, problem, all, problem.input);
  require_close(got, subject.run(engine::reference, problem, all, problem.input), 16 * 0x1p-23L,
                spacing_of(type));
  testing::require_success(subject.try_into(given, which, problem, all));
  require_close(given.read(), got);
}

void normalizations_agree(engine which) {
  check_property(150, [&] {
    const ops::dims front = one_in(25) ? ops::dims{0} : pick_shape(0, 2, 8);
    const ops::dims back = pick_shape(1, 3, 8000);
    agrees_on(which, pick_from(layers), {joined(front, back), -back.size(), 1e-5F, one_in(3)},
              back.elements());
  });
  check_property(150, [&] {
    const index_t count = pick(1, 4);
    const index_t channels = count * pick(1, 20);
    const ops::dims shape = joined({pick(1, 3), channels}, pick_shape(0, 3, 200));
    if (one_in(3)) return agrees_on(which, instances, {shape}, channels);
    agrees_on(which, groups, {shape, count}, channels);
  });
}
TEST_AGAINST_REFERENCE("the normalisations agree with the reference, also in place",
                       normalizations_agree)

void normalizes_worked_values(engine which) {
  const test_array given(f32{}, {4}, {1, 7, 1e6, 1e6 + 6});
  const test_array scale(f32{}, {4}, {5, 10, 15, 20});
  const test_array bias(f32{}, {4}, {0, 1, 2, 3});
  const inputs all{&given, &scale, &bias};
  // Each pair has the variance 9, so with an epsilon of 16 it is divided by 5.
  const auto check = [](const values& got, const values& wanted) {
    require_close(got, wanted, 0, 0x1p-22L);
  };
  check(layers[0].run(which, {{2, 2}, -1, 16}, all, {4}), {-3, 7, -3, 7});
  check(layers[0].run(which, {{2}, 0, 0, true}, all, {2}), {1, 15});
  check(groups.run(which, {{1, 4}, 2, 16}, all, {4}), {-3, 7, -7, 15});
  check(instances.run(which, {{1, 2, 2}, 16}, all, {4}), {-3, 3, -5, 7});
  const test_array odd(f32{}, {3, 2}, {0.1F, 0.1F, 1, no_number, 1, inf});
  check(layers[0].run(which, {{3, 2}}, {&odd, &scale, &bias}, {6}),
        {0, 1, no_number, no_number, no_number, no_number});

  constexpr index_t length = 1 << 19;
  const test_array row(f32{}, {length},
                       counted(length, [](index_t i) { return i % 2 == 0 ? -0.1F : 0.1F; }));
  require_close(instances.run(which, {{1, 1, length}, 0}, {&row, &scale, &bias}, {length}),
                counted(length, [](index_t i) { return i % 2 == 0 ? -5 : 5; }), 0, long_sum_error);
}
TEST_EVERYWHERE("the normalisations give worked values", normalizes_worked_values)

TEST_CASE("the normalisations refuse what they cannot do") {
  using layer = ops::layer_normalization<f32, ops::reference>;
  check_refused<layer>({{2, 3}, 2}, errc::invalid_problem, "axis");
  check_refused<layer>({{2, 3}, 1, -1}, errc::invalid_problem, "epsilon");
  check_refused<ops::group_normalization<f32, ops::reference>>(
      {{1, 6, 2}, 4}, errc::invalid_problem, "must divide");
  check_refused<ops::instance_normalization<f32, ops::reference>>({{6}}, errc::invalid_problem,
                                                                  "a batch and channels");
}

}  // namespace arrays::normalization_test
