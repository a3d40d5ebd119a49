// map and copy: their walks through any strides, and what they refuse.
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>

#include <ops/backend/cpu/copy.hpp>
#include <ops/backend/cpu/map.hpp>
#include <ops/backend/reference/copy.hpp>
#include <ops/backend/reference/map.hpp>

#include "arrays/kernel.hpp"
#include "arrays/own_functions.hpp"

namespace arrays::map_test {

using ops::boolean, ops::errc, ops::f16, ops::f32, ops::i32, ops::i64, ops::i8, ops::u8;

// Each input shows in the result, and each size of element is read and written.
constexpr std::array triples{
    kernel_of<ops::map, plus_product, f32>,
    kernel_of<ops::map, plus_product, f16>,
    kernel_of<ops::map, minus_product, i8(i8, u8, i32)>,
    kernel_of<ops::map, mixed, f16(boolean, i64, f16)>,
    kernel_of<ops::map, fn::where<>, i64(boolean, i64, i64)>,
    kernel_of<ops::map, flipped_if_less, boolean(boolean, f32, ops::bf16)>,
};

ops::dims pick_whole() {
  ops::dims shape = pick_shape(0, 8, one_in(12) ? 60000 : 2000);
  if (shape.size() > 0 && one_in(25)) shape[static_cast<int>(pick(0, shape.size() - 1))] = 0;
  return shape;
}

test_array pick_input(ops::dtype type, const ops::array_form& form) {
  if (type.is_float()) return pick_array(type, form, -4, 4, 0x1p-20L);
  return pick_array(type, form, type.lowest(), type == boolean{} ? 2 : type.highest());
}

// The reference gets dense copies, so that a fault in the shared walk shows too.
void map_agrees(engine which) {
  check_property(400, [&] {
    const auto subject = pick_from(triples);
    const ops::dims shape = pick_whole();
    const auto input = [&](std::size_t i) {
      return pick_input(subject.input.at(i), pick_form(pick_part(shape), true));
    };
    const test_array given[]{input(0), input(1), input(2)};
    const test_array dense[]{given[0].dense(shape), given[1].dense(shape), given[2].dense(shape)};
    const ops::array_form output = pick_form(shape, false);
    require_close(subject.run(which, {{given[0].form(), given[1].form(), given[2].form()}, output},
                              {given, given + 1, given + 2}, output),
                  subject.run(engine::reference, {{shape, shape, shape}},
                              {dense, dense + 1, dense + 2}, shape));
  });
}
TEST_EVERYWHERE("map agrees with the reference", map_agrees)

void maps_in_place(engine which) {
  check_property(100, [&] {
    const ops::dims shape = pick_whole();
    const test_array both = pick_input(f32{}, pick_form(shape, false));
    const test_array other = pick_input(f32{}, pick_form(pick_part(shape), true));
    const ops::map_problem<3> problem{{both.form(), other.form(), both.form()}, both.form()};
    const inputs given{&both, &other, &both};
    const values apart = triples[0].run(which, problem, given, both.form());
    testing::require_success(triples[0].try_into(both, which, problem, given));
    require_close(both.read(), apart);
  });
}
TEST_EVERYWHERE("map works in place", maps_in_place)

void maps_worked_values(engine which) {
  const test_array column(f32{}, {2, 1}, {10, 20});
  const test_array row(f32{}, {3}, {1, 2, 3});
  const test_array scalar(f32{}, {}, {-2});
  require_close(triples[0].run(which, {{{2, 1}, {3}, {}}}, {&column, &row, &scalar}, {2, 3}),
                {8, 6, 4, 18, 16, 14});
  // The product is 1 + 2^-11 + 2^-24, and a fused sum would keep the last of those.
  const test_array factor(f32{}, {}, {1 + 0x1p-12L});
  const test_array addend(f32{}, {}, {-1});
  require_close(triples[0].run(which, {}, {&addend, &factor, &factor}, {}), {0x1p-11L});
  const test_array many(f32{}, {100000}, values(100000, 3));
  require_close(
      triples[0].run(which, {{{100000}, {100000}, {}}}, {&many, &many, &scalar}, {100000}, true),
      values(100000, -3));

  const test_array given(f32{}, {4}, {-3, 0, 1, no_number});
  require_close(kernel_of<ops::map, softsign, f32>.run(which, {{{4}}}, {&given}, {4}),
                {-0.75, 0, 0.5, no_number});
  require_close(kernel_of<ops::map, composed, i32(f32)>.run(which, {{{4}}}, {&given}, {4}),
                {-7, -6, -6, 0});
}
TEST_EVERYWHERE("map gives worked values, also of a user's function", maps_worked_values)

constexpr std::array copies{kernel_of<ops::copy, u8>, kernel_of<ops::copy, f16>,
                            kernel_of<ops::copy, f32>, kernel_of<ops::copy, i64>};

void copies_any_form(engine which) {
  check_property(600, [&] {
    const auto subject = pick_from(copies);
    const ops::dims shape =
        one_in(3) ? joined(pick_shape(0, 2, 4), {pick(4, 150), pick(4, 150)}) : pick_whole();
    const test_array given =
        pick_input(subject.output, pick_form(one_in(3) ? pick_part(shape) : shape, true));
    const ops::array_form output = pick_form(shape, false);
    require_close(subject.run(which, {given.form(), output}, {&given}, output), given.read(shape));
  });
  const test_array six(f32{}, {2, 3}, {1, 2, 3, 4, 5, 6});
  require_close(copies[2].run(which, {ops::with_strides({3, 2}, {1, 3})}, {&six}, {3, 2}),
                {1, 4, 2, 5, 3, 6});
}
TEST_EVERYWHERE("copy moves between any strides", copies_any_form)

void copies_every_bit(engine which) {
  const test_array halves(f16{}, {256, 256});
  for (int i = 0; i < 65536; ++i)
    reinterpret_cast<std::uint16_t*>(halves.first())[i] = static_cast<std::uint16_t>(i);
  const test_array there(f16{}, {256, 256});
  const test_array back(f16{}, {256, 256});
  const ops::copy_problem transpose{ops::with_strides({256, 256}, {1, 256})};
  REQUIRE(copies[1].try_into(there, which, transpose, {&halves}));
  REQUIRE(copies[1].try_into(back, which, transpose, {&there}));
  CHECK(std::ranges::equal(back.bytes(), halves.bytes()));
}
TEST_EVERYWHERE("a transpose keeps the bits of every NaN", copies_every_bit)

TEST_CASE("map and copy refuse what they cannot do") {
  using sum = ops::map<fn::add<>, f32, ops::reference>;
  constexpr index_t huge = std::numeric_limits<index_t>::max();
  check_refused<sum>({{{2, 3}, {4}}}, errc::invalid_problem, "does not broadcast");
  check_refused<sum>({{{2, 3}, {3}}, {3}}, errc::invalid_problem, "output: it has 1 axes");
  check_refused<sum>({{{2, 3}, {3}}, {1, 3}}, errc::invalid_problem, "output: axis 0 is 1");
  check_refused<sum>({{{-1}, {}}}, errc::invalid_problem, "an extent of -1");
  check_refused<sum>({{{1, 1, 1, 1, 1, 1, 1, 1, 1}, {}}}, errc::invalid_problem, "9 axes");
  check_refused<sum>({{ops::with_strides({2, 3}, {1}), {}}}, errc::invalid_problem, "1 strides");
  check_refused<sum>({{{huge, 2}, {}}}, errc::overflow, "overflow");
  check_refused<sum>({{ops::with_strides({2}, {-huge - 1}), {}}}, errc::overflow, "overflow");
  check_refused<sum>({{{huge / 64, 1}, {huge / 64}}}, errc::overflow, "output");
  check_refused<sum>({{{2, 3}, {}}, ops::with_strides({2, 3}, {2, 1})}, errc::overlap,
                     "share memory");

  std::array<float, 8> data{1, 2, 3, 4, 5, 6, 7, 8};
  const auto before = data;
  float* const first = data.data();
  CHECK(sum::run({{{4}, {4}}}, first, first, first + 1).code() == errc::overlap);
  CHECK(sum::run({{{4}, {}}}, first, first, first).code() == errc::overlap);
  CHECK(sum::run({{{4}, {4}}}, nullptr, first, first + 4).code() == errc::invalid_tensor);
  CHECK(ops::copy<f32, ops::reference>::run({{4}}, first, first).code() == errc::overlap);
  CHECK(sum::plan_type().run(first, first, first + 4).code() == errc::invalid_problem);
  CHECK(data == before);
  CHECK(sum::run({{{0, 4}, {4}}}, nullptr, first, nullptr));
}

}  // namespace arrays::map_test
