// gather and resize: against the reference, and against worked values.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>

#include <ops/backend/cpu/gather.hpp>
#include <ops/backend/cpu/resize.hpp>
#include <ops/backend/reference/gather.hpp>
#include <ops/backend/reference/resize.hpp>

#include "arrays/kernel.hpp"

namespace arrays::sampling_test {

using ops::coordinates, ops::errc, ops::f16, ops::f32, ops::i32, ops::i64, ops::i8, ops::u8;
using ops::interpolation;

constexpr std::array gathers{kernel_of<ops::gather, f32>, kernel_of<ops::gather, f16(f16, i32)>,
                             kernel_of<ops::gather, i8(i8, i8)>,
                             kernel_of<ops::gather, u8(u8, u8)>};

test_array pick_data(ops::dtype type, const ops::dims& shape) {
  if (type.is_float()) return pick_array(type, shape, -4, 4, 0x1p-20L);
  return pick_array(type, shape, type.lowest(), type.highest());
}

void gather_agrees(engine which) {
  check_property(400, [&] {
    const auto subject = pick_from(gathers);
    const bool is_lookup = one_in(3);
    const ops::dims front = is_lookup ? ops::dims{} : pick_shape(0, 2, 6);
    const ops::dims back = is_lookup ? ops::dims{} : pick_shape(0, 2, 40);
    const index_t entries = is_lookup ? 256 : pick(1, 300);
    const ops::dims count = one_in(25) ? ops::dims{0} : pick_shape(0, 3, is_lookup ? 150000 : 200);
    const ops::dtype type = subject.input[1];
    const test_array table = pick_data(subject.output, joined(joined(front, {entries}), back));
    const test_array places = pick_array(type, count, std::max<exact>(-entries, type.lowest()),
                                         std::min<exact>(entries - 1, type.highest()));
    const ops::gather_problem problem{table.form().shape, count,
                                      one_in(2) ? front.size() : -1 - back.size()};
    const ops::dims output = joined(joined(front, count), back);
    require_close(subject.run(which, problem, {&table, &places}, output),
                  subject.run(engine::reference, problem, {&table, &places}, output));
  });
}
TEST_AGAINST_REFERENCE("gather agrees with the reference", gather_agrees)

void gathers_worked_values(engine which) {
  const test_array table(f32{}, {2, 3}, {1, 2, 3, 4, 5, 6});
  const test_array places(i64{}, {2}, {-1, 0});
  require_close(gathers[0].run(which, {{2, 3}, {2}, 0}, {&table, &places}, {2, 3}),
                {4, 5, 6, 1, 2, 3});
  require_close(gathers[0].run(which, {{2, 3}, {2}, 1}, {&table, &places}, {2, 2}), {3, 1, 6, 4});
  const test_array halved(i8{}, {256}, counted(256, [](index_t i) { return i >> 1; }));
  const test_array codes(i8{}, {4}, {0, 127, -128, -1});
  require_close(gathers[2].run(which, {{256}, {4}}, {&halved, &codes}, {4}), {0, 63, 64, 127});
}
TEST_EVERYWHERE("gather gives worked values", gathers_worked_values)

void refuses_stray_index(engine which) {
  check_property(200, [&] {
    const auto subject = pick_from(gathers);
    const ops::dtype type = subject.input[1];
    const index_t entries = pick(0, 100);
    const values far = type == i64{} ? values{0x1p32L, -0x1p63L} : values{exact(type.highest())};
    const exact near = type == u8{} || one_in(2) ? entries : -entries - 1;
    values places(static_cast<std::size_t>(pick(1, 50)), 0);
    places[static_cast<std::size_t>(pick(0, std::ssize(places) - 1))] =
        one_in(3) ? pick_from(far) : near;
    const ops::dims count{std::ssize(places)};
    const test_array table = pick_data(subject.output, {entries});
    const test_array given(type, count, places);
    const test_array output(subject.output, count);
    const ops::status done = subject.try_into(output, which, {{entries}, count}, {&table, &given});
    require(done.code() == errc::index_out_of_range, "the index is refused");
    if (!testing::is_device(which)) {
      return require(
          std::ranges::count(output.bytes(), testing::poison) == std::ssize(output.bytes()),
          "the output is untouched");
    }
    const values got = output.read();
    for (std::size_t i = 0; i < places.size(); ++i)
      require(got[i] == (places[i] == 0 && entries > 0 ? table.read()[0] : 0),
              "a stray entry is 0");
  });
}
TEST_EVERYWHERE("gather refuses an index outside its table", refuses_stray_index)

constexpr std::array resizes{kernel_of<ops::resize, f32>, kernel_of<ops::resize, f16>,
                             kernel_of<ops::resize, u8>, kernel_of<ops::resize, i8>};

void resize_agrees(engine which) {
  check_property(400, [&] {
    const auto subject = pick_from(resizes);
    const ops::dims front = pick_shape(0, 2, 3);
    const ops::dims back = pick_shape(0, 2, 40);
    const ops::size2 size{pick(1, 9), pick(1, 50)};
    const test_array given =
        pick_data(subject.output, joined(joined(front, {pick(1, 9), pick(1, 50)}), back));
    const ops::resize_problem problem{given.form().shape, size, front.size(),
                                      static_cast<interpolation>(one_in(2) ? pick(1, 4) : 0),
                                      static_cast<coordinates>(pick(0, 2))};
    const ops::dims output = joined(joined(front, {size.h, size.w}), back);
    require_close(subject.run(which, problem, {&given}, output),
                  subject.run(engine::reference, problem, {&given}, output));
  });
}
TEST_AGAINST_REFERENCE("resize has the bits of the reference", resize_agrees)

// On a ramp, each output is the place that it was taken from.
void resizes_ramps(engine which) {
  check_property(300, [&] {
    const index_t inputs = pick(1, 24);
    const index_t outputs = pick(1, 24);
    const auto how = static_cast<interpolation>(pick(0, 4));
    const auto where = static_cast<coordinates>(pick(0, 2));
    const values wanted = counted(outputs, [&](exact i) {
      const exact in = inputs;
      const exact out = outputs;
      const std::array places{((i + 0.5L) * in / out) - 0.5L,
                              i * (in - 1) / std::max(out - 1, 1.0L), i * in / out};
      const exact x = std::clamp(places.at(static_cast<std::size_t>(where)), 0.0L, in - 1);
      const std::array taken{x, std::floor(x), std::ceil(x), std::ceil(x - 0.5L),
                             std::floor(x + 0.5L)};
      return taken.at(static_cast<std::size_t>(how));
    });
    const bool goes_down = one_in(2);
    const ops::size2 size = goes_down ? ops::size2{outputs, 1} : ops::size2{1, outputs};
    const test_array ramp(f32{}, goes_down ? ops::dims{inputs, 1} : ops::dims{1, inputs},
                          counted(inputs, [](exact i) { return i; }));
    require_close(
        resizes[0].run(which, {ramp.form().shape, size, 0, how, where}, {&ramp}, {size.h, size.w}),
        wanted, 0, 0x1p-22L);
  });
  const test_array bytes(u8{}, {1, 2}, {0, 2});
  require_close(resizes[2].run(which, {{1, 2}, {1, 4}}, {&bytes}, {1, 4}), {0, 0, 2, 2});
  const test_array unbounded(f32{}, {1, 3}, {1, inf, 3});
  require_close(
      resizes[0].run(which, {{1, 3}, {1, 5}, 0, interpolation::linear, coordinates::align_corners},
                     {&unbounded}, {1, 5}),
      {1, inf, inf, inf, 3});
}
TEST_EVERYWHERE("resize takes its outputs from the stated places", resizes_ramps)

TEST_CASE("gather and resize refuse what they cannot do") {
  using gather = ops::gather<f32, ops::reference>;
  using resize = ops::resize<f32, ops::reference>;
  check_refused<gather>({{}, {2}}, errc::invalid_problem, "axis");
  check_refused<gather>({{1, 1, 1, 1, 1}, {1, 1, 1, 1, 1}}, errc::invalid_problem, "9 axes");
  check_refused<resize>({{4, 4}, 2, -1}, errc::invalid_problem, "the width must follow");
  check_refused<resize>({{4, 4}, {0, 2}}, errc::invalid_problem, "height and width");
}

}  // namespace arrays::sampling_test
