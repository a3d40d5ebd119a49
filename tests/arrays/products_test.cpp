// batch_matmul and attention: against the reference, and against worked values.
#include <array>
#include <cstddef>
#include <numbers>

#include <ops/backend/cpu/attention.hpp>
#include <ops/backend/cpu/batch_matmul.hpp>
#include <ops/backend/reference/attention.hpp>
#include <ops/backend/reference/batch_matmul.hpp>

#include "arrays/kernel.hpp"

namespace arrays::products_test {

using ops::errc, ops::f16, ops::f32, ops::i16, ops::i8, ops::u8;

constexpr std::array products{kernel_of<ops::batch_matmul, f32>, kernel_of<ops::batch_matmul, f16>,
                              kernel_of<ops::batch_matmul, u8>, kernel_of<ops::batch_matmul, i8>,
                              kernel_of<ops::batch_matmul, i16>};

// Whole numbers, so that the order of a sum does not matter.
test_array pick_factor(ops::dtype type, const ops::dims& shape) {
  const ops::array_form form = pick_form(shape, true);
  return type.is_float() ? pick_array(type, form, -8, 8)
                         : pick_array(type, form, type.lowest(), type.highest());
}

void matmul_agrees(engine which) {
  check_property(300, [&] {
    const auto subject = pick_from(products);
    const ops::dims batch = one_in(25) ? ops::dims{0} : pick_shape(0, 3, 4);
    const index_t longest = pick(0, 5);
    const index_t rows = pick(1, longest == 3 ? 220 : 16);
    const index_t depth = pick(1, longest == 4 ? 2500 : 20);
    const index_t columns = one_in(4) ? 16 * pick(1, 5) : pick(1, longest == 5 ? 200 : 20);
    const ops::dims left_shape = joined(batch, {rows, depth});
    const ops::dims right_shape = joined(batch, {depth, columns});
    const bool repeats_left = one_in(2);
    const test_array left =
        pick_factor(subject.input[0], repeats_left ? pick_part(left_shape, 2) : left_shape);
    const test_array right =
        pick_factor(subject.input[0], repeats_left ? right_shape : pick_part(right_shape, 2));
    const test_array dense[]{left.dense(left_shape), right.dense(right_shape)};
    const ops::array_form output = pick_form(joined(batch, {rows, columns}), false);
    require_close(subject.run(which, {left.form(), right.form(), output}, {&left, &right}, output),
                  subject.run(engine::reference, {left_shape, right_shape}, {dense, dense + 1},
                              output.shape));
  });
}
TEST_AGAINST_REFERENCE("batch_matmul agrees with the reference", matmul_agrees)

// Sizes that are whole vectors, on several tiles.
void matmul_agrees_when_aligned(engine which) {
  check_property(40, [&] {
    const auto subject = pick_from(products);
    const auto form_of = [](index_t rows, index_t columns) {
      return one_in(2) ? ops::array_form{2, rows, columns}
                       : ops::with_strides({2, rows, columns}, {rows * columns, 1, rows});
    };
    const index_t rows = 16 * pick(1, 9);
    const index_t depth = 16 * pick(1, 5);
    const index_t columns = 16 * pick(1, 5);
    const ops::batch_matmul_problem problem{form_of(rows, depth), form_of(depth, columns),
                                            form_of(rows, columns)};
    const exact lowest = subject.input[0] == u8{} ? 200 : -8;
    const test_array left = pick_array(subject.input[0], problem.left, lowest, lowest + 16);
    const test_array right = pick_array(subject.input[0], problem.right, lowest, lowest + 16);
    require_close(subject.run(which, problem, {&left, &right}, problem.output),
                  subject.run(engine::reference, problem, {&left, &right}, problem.output));
  });
}
TEST_ON_EACH_DEVICE("batch_matmul agrees on aligned tiles", matmul_agrees_when_aligned)

template <engine Which, class Backend>
void library_multiplies() {
  if constexpr (testing::is_built(Which)) {
    auto subject = products[0];
    subject.runners[static_cast<std::size_t>(Which)] =
        &plan_and_run<ops::batch_matmul<f32, Backend>>;
    check_property(150, [&] {
      const ops::dims batch = pick_shape(0, 2, 4);
      const ops::size2 size{pick(1, 9), pick(1, 9)};
      const index_t depth = pick(1, 9);
      const test_array left = pick_factor(f32{}, joined(batch, {size.h, depth}));
      const test_array right = pick_factor(f32{}, joined(pick_part(batch), {depth, size.w}));
      const ops::array_form output = pick_form(joined(batch, {size.h, size.w}), false);
      const ops::batch_matmul_problem problem{left.form(), right.form(), output};
      require_close(subject.run(Which, problem, {&left, &right}, output),
                    subject.run(engine::reference, problem, {&left, &right}, output));
    });
  }
}
void matmul_agrees_through_library(engine which) {
  if (which == engine::simt_cublas)
    return library_multiplies<engine::simt_cublas, simt::backend_with<ops::cublas>>();
  library_multiplies<engine::cuda_cublas, ops::cuda_with<ops::cublas>>();
}
TEST_WITH_EACH_LIBRARY("batch_matmul agrees through a library", matmul_agrees_through_library)

void multiplies_worked_values(engine which) {
  const test_array left(f32{}, {2, 3}, {1, 2, 3, 4, 5, 6});
  require_close(
      products[0].run(which, {{2, 3}, ops::with_strides({3, 2}, {1, 3})}, {&left, &left}, {2, 2}),
      {14, 32, 32, 77});
  const test_array odd(f32{}, {2, 2}, {inf, 1, 0, 1});
  require_close(products[0].run(which, {{2, 2}, {2, 2}}, {&odd, &odd}, {2, 2}),
                {inf, inf, no_number, 1});
  const test_array lowest(i16{}, {3}, values(3, -32768));
  require_close(products[4].run(which, {{1, 3}, {3, 1}}, {&lowest, &lowest}, {1, 1}), {-0x1p30L});

  // One running float would be off by a thousandth.
  constexpr index_t depth = 1 << 17;
  const test_array tenth(f32{}, {1}, {0.1F});
  require_close(
      products[0].run(
          which, {ops::with_strides({1, depth}, {0, 0}), ops::with_strides({depth, 1}, {0, 0})},
          {&tenth, &left}, {1, 1}),
      {exact{0.1F} * depth}, 0, long_product_error);
}
TEST_EVERYWHERE("batch_matmul gives worked values", multiplies_worked_values)

struct masking {
  template <class Backend>
  using type = ops::attention<f32, Backend, ops::with_mask>;
};
constexpr auto masked = on_engines<masking>();
constexpr auto unmasked = kernel_of<ops::attention, f16>;

// Hides keys at random, or the first ones, which may be whole blocks of them or all.
test_array pick_mask(const ops::dims& batch, index_t queries, index_t keys) {
  const ops::dims shape = joined(pick_part(batch), {one_in(3) ? 1 : queries, one_in(8) ? 1 : keys});
  values mask = pick_array(f32{}, shape, -4, 4).read();
  const index_t hidden = one_in(3) ? pick(0, keys + (keys / 4)) : 0;
  for (std::size_t i = 0; i < mask.size(); ++i) {
    if (mask[i] < -2 || static_cast<index_t>(i) % keys < hidden) mask[i] = -inf;
  }
  return {f32{}, pick_form(shape, true), mask, pick_guard()};
}

// The scores are exact, which leaves the error of the weights and of their sums.
void attention_agrees(engine which) {
  check_property(150, [&] {
    const bool has_mask = !one_in(3);
    const auto subject = has_mask ? masked : unmasked;
    const ops::dims batch = pick_shape(0, 2, 3);
    const bool is_long = one_in(4);
    const index_t queries = pick(1, is_long ? 5 : one_in(5) ? 210 : 60);
    const index_t keys = pick(1, is_long ? 1200 : 40);
    const index_t depth = pick(1, one_in(8) ? 140 : 20);
    const index_t channels = pick(1, one_in(4) ? 90 : 20);
    const auto input = [&](const ops::dims& front, index_t rows, index_t columns) {
      return pick_array(subject.output, pick_form(joined(front, {rows, columns}), true), -1, 1,
                        0x1p-4L);
    };
    const test_array given[]{input(batch, queries, depth), input(pick_part(batch), keys, depth),
                             input(pick_part(batch), keys, channels),
                             pick_mask(batch, queries, keys)};
    const test_array dense[]{given[0].dense(joined(batch, {queries, depth})),
                             given[1].dense(joined(batch, {keys, depth})),
                             given[2].dense(joined(batch, {keys, channels})),
                             given[3].dense(joined(batch, {queries, keys}))};
    const ops::array_form output = pick_form(joined(batch, {queries, channels}), false);
    const float scale = one_in(2) ? 4.0F : 0.25F;
    const bool zeroes = one_in(2);
    const auto run = [&](engine on, const test_array* each, const ops::array_form& form) {
      return subject.run(on,
                         {each[0].form(), each[1].form(), each[2].form(),
                          has_mask ? each[3].form() : ops::array_form{}, form, scale, zeroes},
                         {each, each + 1, each + 2, each + 3}, form);
    };
    require_close(run(which, given, output), run(engine::reference, dense, output.shape),
                  64 * 0x1p-24L, spacing_of(subject.output));
  });
}
TEST_AGAINST_REFERENCE("attention agrees with the reference", attention_agrees)

void attends_worked_values(engine which) {
  const test_array query(f32{}, {5, 1}, {0, 1, 1000, 1, no_number});
  const test_array key(f32{}, {3, 1}, {0, 1, 2});
  const test_array value(f32{}, {3, 1}, {7, 14, 42});
  const test_array mask(f32{}, {5, 3}, {0, 0, 0, 0, 0, 0, 0, 0, -inf, -inf, -inf, -inf, 0, 0, 0});
  // The weights are 1 : 1 : 1, then 1 : 2 : 4, and then 0 : 1 : 0.
  ops::attention_problem problem{{5, 1}, {3, 1}, {3, 1}, {5, 3}, {}, std::numbers::ln2_v<float>};
  const inputs all{&query, &key, &value, &mask};
  require_close(masked.run(which, problem, all, {5, 1}), {21, 29, 14, no_number, no_number}, 0,
                0x1p-21L);
  problem.zeroes_nan_rows = true;
  require_close(masked.run(which, problem, all, {5, 1}), {21, 29, 14, 0, 0}, 0, 0x1p-21L);
}
TEST_EVERYWHERE("attention gives worked values, also where all keys are masked",
                attends_worked_values)

TEST_CASE("batch_matmul and attention refuse what they cannot do") {
  using matmul = ops::batch_matmul<f32, ops::reference>;
  using attention = ops::attention<f32, ops::reference>;
  check_refused<matmul>({{3}, {3, 2}}, errc::invalid_problem, "left: it needs at least 2 axes");
  check_refused<matmul>({{2, 3}, {4, 2}}, errc::invalid_problem, "are 3 and 4");
  check_refused<matmul>({{2, 2, 3}, {3, 3, 2}}, errc::invalid_problem, "does not broadcast");
  check_refused<attention>({{2, 3}, {4, 3}, {5, 3}}, errc::invalid_problem, "are 4 and 5");
  check_refused<attention>({{2, 3}, {4, 3}, {4, 3}, {2, 4}}, errc::option_mismatch, "mask");
  check_refused<masking::type<ops::reference>>({{2, 3}, {4, 3}, {4, 3}, {2, 3}},
                                               errc::invalid_problem, "mask: it is 2x3");
  const float one = 1;
  float output = 0;
  CHECK(attention::plan({{1, 1}, {1, 1}, {1, 1}})->run(&one, &one, &one, &output).code() ==
        errc::short_buffer);
}

}  // namespace arrays::products_test
