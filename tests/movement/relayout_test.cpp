// Relayout against the reference, against its definition, and there and back.
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string>
#include <vector>

#include "movement/generate.hpp"
#include "support/check.hpp"
#include "support/relayout_sample.hpp"
#include "support/subject.hpp"
#include "support/test_tensor.hpp"
#include "support/threads.hpp"

namespace {

using namespace testing;  // NOLINT(google-build-using-namespace)

ops::status relayout(engine which, const ops::relayout_problem& problem, const test_tensor& src,
                     const test_tensor& dst, ops::executor_ref threads = {}) {
  const auto plan = plan_on<ops::relayout>(which, {src.view().dtype, dst.view().dtype},
                                           {src.view().layout, dst.view().layout}, problem);
  if (!plan) return plan.error();
  const auto on = stage_of(which);
  return on->finished(plan->run(on->view_of(src), on->view_of(dst), on->lend({}, threads)));
}

ops::quantizer pick_quantizer(ops::dtype type) {
  if (!type.is_quantized()) return {};
  const float scale = one_in(2) ? std::exp2(static_cast<float>(pick(-6, 1)))
                                : static_cast<float>(pick(1, 900)) / 1000;
  return {scale,
          type.bits() == 32 ? 0 : static_cast<std::int32_t>(pick(type.lowest(), type.highest()))};
}

ops::channel_values<float> pick_values(index_t channels) {
  if (one_in(2)) return {};
  std::vector<float> values(channels > 16 || one_in(2) ? 1 : static_cast<std::size_t>(channels));
  for (float& value : values) value = static_cast<float>(pick(-2000, 2000)) / 8;
  return {values};
}

ops::relayout_problem pick_problem(const ops::signature& types) {
  ops::relayout_problem problem{.input = pick_image_shape()};
  problem.src = pick_quantizer(types.src);
  const bool copies = types.src == types.dst && !one_in(4);
  problem.dst = copies ? problem.src : pick_quantizer(types.dst);
  index_t outputs = problem.input.c;
  if (one_in(5)) {
    outputs = pick(1, one_in(3) ? 16 : 4);
    std::vector<index_t> sources(static_cast<std::size_t>(outputs));
    for (index_t& source : sources) source = pick(0, problem.input.c - 1);
    problem.channels = {sources};
  }
  if (!copies) {
    problem.scale = pick_values(outputs);
    problem.offset = pick_values(outputs);
  }
  return problem;
}

void agrees_with_the_reference(engine which) {
  for (const ops::kernel_info& kernel : relayout_sample<ops::reference>::contents()) {
    const ops::kernel_key key = kernel.key;
    const std::string name = std::string(key.types.src.name()) + key.types.dst.name() +
                             key.layout.src.name() + key.layout.dst.name();
    check_property(
        6,
        [&] {
          const ops::relayout_problem problem = pick_problem(key.types);
          ops::shape size = problem.input;
          const test_tensor src(key.types.src, key.layout.src, size, pick_placement());
          src.randomize(pick_seed());
          if (key.types.src.is_float())
            src.set({0, 0, 0, 0}, std::numeric_limits<double>::quiet_NaN());
          if (problem.channels.size() > 0) size.c = problem.channels.size();
          const test_tensor got(key.types.dst, key.layout.dst, size, pick_placement());
          const test_tensor expected(key.types.dst, key.layout.dst, size);
          note("from " + src.describe() + " to " + got.describe());
          racing_executor threads(static_cast<int>(pick(1, 3)));
          require_success(relayout(which, problem, src, got, threads));
          require_success(relayout(engine::reference, problem, src, expected));
          require_same(got, expected);
          require(got.gaps_are_untouched(), "wrote beside the result, or in its gaps");
        },
        name);
  }
}

void round_trips(engine which) {
  check_property(300, [&] {
    const ops::dtype type =
        pick_from(std::array<ops::dtype, 4>{ops::i8{}, ops::i16{}, ops::f32{}, ops::qa4{}});
    const ops::layout_pair order = pick_from(layouts_of<ops::relayout>);
    const ops::shape size = pick_image_shape();
    const test_tensor first(type, order.src, size, pick_placement());
    const test_tensor second(type, order.dst, size, pick_placement());
    const test_tensor third(type, order.src, size, pick_placement());
    note("from " + first.describe() + " to " + second.describe());
    first.randomize(pick_seed());
    require_success(relayout(which, {size}, first, second));
    require_success(relayout(which, {size}, second, third));
    for_each_index(size, [&](const ops::shape& at) {
      require(second.get(at) == first.get(at) && third.get(at) == first.get(at),
              "an element changed");
    });
  });
}

template <class Element>
std::vector<double> elements_of(const test_tensor& tensor) {
  const auto* const first = static_cast<const Element*>(tensor.view().data);
  return {first, first + (tensor.bytes().size() / sizeof(Element))};
}

void keeps_the_channel_tail(engine which) {
  const auto value = [](const ops::shape& at) {
    return static_cast<double>((100 * at.h) + (10 * at.c) + at.w);
  };
  const ops::shape size{1, 7, 2, 5};
  const test_tensor planar(ops::f32{}, ops::nchw{}, size);
  planar.fill(value);
  // Where row y of the second block starts.
  const struct {
    ops::layout order;
    std::array<std::size_t, 2> rows;
  } cases[] = {{ops::nchw44{}, {40, 60}}, {ops::nhwcd4{}, {20, 60}}};
  for (const auto& [order, rows] : cases) {
    const test_tensor blocked(ops::f32{}, order, size);
    require_success(relayout(which, {size}, planar, blocked));
    const std::vector<double> got = elements_of<float>(blocked);
    REQUIRE(got.size() == 80);
    for (std::size_t i = 0; i < 40; ++i) {
      const std::size_t y = i / 20;
      const std::size_t lane = i % 4;
      const std::size_t expected = lane == 3 ? 0 : (100 * y) + 40 + (10 * lane) + (i % 20 / 4);
      CHECK(got[rows.at(y) + (i % 20)] == static_cast<double>(expected));
    }
  }
}

void normalises_and_saturates(engine which) {
  const test_tensor bgra(ops::u8{}, ops::nhwc{}, {1, 4, 1, 1});
  bgra.fill([](const ops::shape& at) {
    return std::array{10, 20, 255, 99}.at(static_cast<std::size_t>(at.c));
  });
  const test_tensor rgb(ops::f32{}, ops::nchw44{}, {1, 3, 1, 1});
  require_success(relayout(which, {bgra.shape(), {2, 1, 0}, {0.5F, 1, 2}, -1}, bgra, rgb));
  CHECK(elements_of<float>(rgb) == std::vector<double>{126.5, 19, 19, 0});

  constexpr std::array values{
      -3.0, 0.5, 1.5, 2.5, 254.6, 1e30, std::numeric_limits<double>::quiet_NaN()};
  const test_tensor real(ops::f32{}, ops::nhwc{}, {1, 1, 1, 7});
  real.fill([&](const ops::shape& at) { return values.at(static_cast<std::size_t>(at.w)); });
  const test_tensor plain(ops::u8{}, ops::nhwc{}, real.shape());
  require_success(relayout(which, {real.shape()}, real, plain));
  CHECK(elements_of<std::uint8_t>(plain) == std::vector<double>{0, 0, 2, 2, 255, 255, 0});
  const test_tensor codes(ops::qa8{}, ops::nhwc{}, real.shape());
  require_success(relayout(which, {.input = real.shape(), .dst = {1, 10}}, real, codes));
  CHECK(elements_of<std::uint8_t>(codes) == std::vector<double>{7, 11, 12, 13, 255, 255, 0});
}

void pads_with_the_zero_point(engine which) {
  const test_tensor src(ops::qa8{}, ops::nchw{}, {1, 1, 1, 1});
  const test_tensor dst(ops::qa8{}, ops::nchw44{}, src.shape());
  src.set({}, 200);
  require_success(relayout(which, {.input = src.shape(), .dst = {.zero_point = 9}}, src, dst));
  CHECK(elements_of<std::uint8_t>(dst) == std::vector<double>{200, 9, 9, 9});
}

void copies_bits(engine which) {
  // A float would turn the first into 16777216, and the second, a signalling NaN, into a quiet one.
  const std::array<std::uint32_t, 3> bits{16777217, 0x7F800001, 0x80000000};
  for (const ops::dtype type : std::array<ops::dtype, 2>{ops::qs32{}, ops::f32{}}) {
    const test_tensor src(type, ops::nchw{}, {1, 3, 1, 1});
    const test_tensor copy(type, ops::nhwc{}, src.shape());
    std::memcpy(src.view().data, bits.data(), sizeof bits);
    require_success(
        relayout(which, {.input = src.shape(), .src = {0.3F}, .dst = {0.3F}}, src, copy));
    CHECK(std::memcmp(copy.view().data, bits.data(), sizeof bits) == 0);
  }
}

}  // namespace

TEST_AGAINST_REFERENCE("relayout agrees with the reference", agrees_with_the_reference)
TEST_EVERYWHERE("relayout there and back changes nothing", round_trips)
TEST_EVERYWHERE("relayout keeps the channel tail", keeps_the_channel_tail)
TEST_EVERYWHERE("relayout normalises and saturates", normalises_and_saturates)
TEST_EVERYWHERE("relayout pads with the zero point", pads_with_the_zero_point)
TEST_EVERYWHERE("relayout copies bits", copies_bits)

TEST_CASE("relayout refuses bad problems") {
  const auto refused = [](const ops::relayout_problem& problem, ops::errc code, const char* words) {
    check_error(
        plan_on<ops::relayout>(engine::reference, {ops::u8{}, ops::qs8{}}, ops::nhwc{}, problem)
            .error(),
        code, words);
  };
  const ops::shape size{1, 3, 2, 2};
  const std::vector<float> many(17, 1);
  using enum ops::errc;
  refused({.input = size}, invalid_problem, "dst: the scale is zero");
  refused({.input = size, .dst = {1, 128}}, invalid_problem, "dst: the zero point is 128");
  refused({.input = size, .channels = {0, 3}}, invalid_problem,
          "entry 1 is 3, but the input has 3");
  refused({.input = size, .scale = {1, 2}}, invalid_problem,
          "scale: it has 2 values, but the output has 3");
  refused({.input = size, .offset = NAN}, invalid_problem, "offset: value 0 is infinite or NaN");
  refused({.input = {1, 17, 2, 2}, .scale = {many}}, overflow,
          "scale: it has 17 values, but the limit is 16");
  refused({.input = {1, 3, 0, 2}}, invalid_problem, "the height is 0");
}
