// reduce: against the reference, and against worked values.
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include <ops/backend/cpu/reduce.hpp>
#include <ops/backend/reference/reduce.hpp>

#include "arrays/kernel.hpp"
#include "arrays/own_functions.hpp"

namespace arrays::reduce_test {

using ops::boolean, ops::errc, ops::f16, ops::f32, ops::i32, ops::i64, ops::i8, ops::u8;
using ops::reduction;

template <reduction Kind, class Types, class Function>
struct reducing {
  template <class Backend>
  using type = ops::reduce<Kind, Function, Types, Backend>;
};
template <reduction Kind, class Types, class Function = arg<0>>
constexpr auto reducer = on_engines<reducing<Kind, Types, Function>>();

constexpr auto sum = reducer<reduction::sum, f32>;
constexpr auto mean_square = reducer<reduction::mean, f32(f16), square>;
constexpr auto whole_mean = reducer<reduction::mean, i8>;
constexpr auto product = reducer<reduction::product, i64>;
constexpr auto largest = reducer<reduction::max, f32>;
constexpr auto all_of = reducer<reduction::min, boolean>;
constexpr auto first_max = reducer<reduction::first_max, f32>;
constexpr auto last_max = reducer<reduction::last_max, i32(u8)>;
constexpr auto first_min = reducer<reduction::first_min, i64>;
constexpr auto last_min = reducer<reduction::last_min, f16>;
constexpr std::array of_values{sum, mean_square, whole_mean, product, largest, all_of};
constexpr std::array of_places{first_max, last_max, first_min, last_min};

// Few values, so that sums are exact and extremes are equal. Odd ones keep a product from 0.
test_array pick_terms(ops::dtype type, const ops::array_form& form) {
  values terms = pick_array(i8{}, form.shape, type == u8{} ? 0 : -6, 6).read();
  for (exact& each : terms) each = type == boolean{} ? 1 : (2 * each) + 1;
  for (index_t left = one_in(2) ? pick(1, 3) : 0; left > 0; --left) {
    terms[static_cast<std::size_t>(pick(0, std::ssize(terms) - 1))] =
        type.is_float() ? pick_from(values{inf, -inf, no_number}) : 0;
  }
  return {type, form, terms, pick_guard()};
}

void reduce_agrees(engine which) {
  check_property(800, [&] {
    const bool gives_places = one_in(3);
    const auto subject = gives_places ? pick_from(of_places) : pick_from(of_values);
    const ops::dims shape = pick_shape(gives_places ? 1 : 0, 6, one_in(12) ? 40000 : 2000);
    const index_t only = gives_places ? pick(0, shape.size() - 1) : 0;
    ops::dims axes;
    ops::dims left = shape;
    for (int axis = 0; axis < shape.size(); ++axis) {
      if (gives_places ? axis != only : one_in(2)) continue;
      axes.push_back(one_in(2) ? axis - shape.size() : axis);
      left[axis] = 1;
    }
    const test_array given = pick_terms(subject.input[0], pick_form(shape, true));
    const test_array dense = given.dense(shape);
    const ops::array_form output = pick_form(left, false);
    require_close(subject.run(which, {given.form(), axes, output}, {&given}, output),
                  subject.run(engine::reference, {shape, axes}, {&dense}, left));
  });
}
TEST_EVERYWHERE("reduce agrees with the reference", reduce_agrees)

void reduces_worked_values(engine which) {
  const auto of_rows = [&](const auto& subject, const values& given, const values& wanted) {
    const test_array rows(subject.input[0], {2, std::ssize(given) / 2}, given);
    require_close(subject.run(which, {rows.form(), {-1}}, {&rows}, {2, 1}), wanted);
  };
  of_rows(sum, {1, 2, 3, inf, 1, -inf}, {6, no_number});
  of_rows(mean_square, {1, 3, 300, -400}, {5, 125000});
  of_rows(whole_mean, {127, 127, 126, -3, -4, -4}, {126, -3});
  of_rows(product, {2, -3, 7, 0x1p62L, 2, 1}, {-42, -0x1p63L});
  of_rows(largest, {-inf, -inf, -inf, 1, no_number, 2}, {-inf, no_number});
  of_rows(all_of, {1, 2, 255, 1, 0, 1}, {1, 0});
  of_rows(first_max, {-inf, -inf, -inf, inf, no_number, no_number}, {0, 1});
  of_rows(last_max, {0, 0, 0, 200, 200, 100}, {2, 1});
  of_rows(first_min, {0x1p40L, 5, 5, 0x1p63L - 1, 0x1p63L - 1, 0x1p63L - 1}, {1, 0});
  of_rows(last_min, {1, 1, 2, no_number, no_number, -inf}, {1, 1});

  const test_array cube(f32{}, {2, 2, 2}, {1, 2, 4, 8, 16, 32, 64, 128});
  require_close(sum.run(which, {{2, 2, 2}, {2, 0}}, {&cube}, {1, 2, 1}), {51, 204});
  require_close(sum.run(which, {{2, 2, 2}, {1}}, {&cube}, {2, 1, 2}), {5, 10, 80, 160});
  require_close(sum.run(which, {{0, 2}, {1}}, {&cube}, {0, 1}), {});
}
TEST_EVERYWHERE("reduce gives worked values", reduces_worked_values)

// One running float would be off by a hundredth.
void sums_long(engine which) {
  constexpr index_t terms = 1 << 20;
  const test_array tenths(f32{}, {20}, values(20, 0.1F));
  for (const ops::array_form& form :
       {ops::with_strides({terms, 20}, {0, 1}), ops::with_strides({terms, 1}, {0, 0})}) {
    const values got = sum.run(which, {form, {0}}, {&tenths}, {1, form.shape[1]});
    require_close(got, values(got.size(), exact{0.1F} * terms), 0, long_sum_error);
  }
}
TEST_AGAINST_REFERENCE("the error of a long sum does not grow", sums_long)

TEST_CASE("reduce refuses what it cannot do") {
  using total = ops::reduce<reduction::sum, arg<0>, f32, ops::reference>;
  using place = ops::reduce<reduction::first_max, arg<0>, f32, ops::reference>;
  check_refused<total>({{2, 3}, {2}}, errc::invalid_problem, "axis: it is 2");
  check_refused<total>({{2, 3}, {1, -1}}, errc::invalid_problem, "twice");
  check_refused<total>({{2, 0}, {1}}, errc::invalid_problem, "empty");
  check_refused<total>({{2, 3}, {1}, {2}}, errc::invalid_problem, "output");
  check_refused<place>({{2, 3}, {0, 1}}, errc::invalid_problem, "just 1");
  check_refused<place>({{index_t{1} << 31}, {0}}, errc::overflow, "an index");
}

}  // namespace arrays::reduce_test
