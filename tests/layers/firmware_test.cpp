// Firmware plans on this processor, in plain C++: the reference's bits, and their refusals.
#include <doctest/doctest.h>

#include <algorithm>
#include <cstdint>
#include <random>
#include <vector>

#include <ops/backend/cpu/firmware.hpp>
#include <ops/backend/reference.hpp>
#include <ops/conv1x1.hpp>
#include <ops/conv2d.hpp>
#include <ops/depthwise.hpp>
#include <ops/fully_connected.hpp>
#include <ops/pool.hpp>

namespace firmware_test {
namespace {

namespace ops = opkiln;
using mcu = ops::cpu_with<ops::isa::mcu>;
using codes = std::vector<std::int8_t>;

codes noise(std::size_t count, unsigned seed) {
  std::mt19937 random(seed);
  codes made(count);
  std::ranges::generate(made, [&] { return static_cast<std::int8_t>(random()); });
  return made;
}

std::size_t count_of(const ops::shape& size) {
  return static_cast<std::size_t>(size.n * size.c * size.h * size.w);
}

// A plan with packed weights of noise, the same for every plan of one problem.
template <class Plan>
struct packed_layer {
  std::vector<std::byte> storage = std::vector<std::byte>(Plan::packed_bytes());
  std::vector<std::byte> workspace = std::vector<std::byte>(Plan::workspace_bytes());
  ops::packed_weights weights;

  packed_layer() {
    const codes filter = noise(4096, 1);
    const std::vector<std::int32_t> bias(64, -700);
    const auto packed = Plan::pack({filter.data(), bias.data()}, storage);
    REQUIRE(packed);
    weights = *packed;
  }

  template <class... Residual>
  codes operator()(const codes& src, const Residual&... residual) {
    codes dst(count_of(Plan::output_shape()));
    REQUIRE(Plan::run(src.data(), weights, residual.data()..., dst.data(), {workspace}));
    return dst;
  }
};

template <template <class, class, class, class...> class Operator, const auto& Problem,
          class... Options>
struct both_ways {
  using plan = ops::firmware_plan<Operator<ops::qs8, ops::nhwc, mcu>, Problem, Options...>;
  using oracle =
      ops::constant_plan<Operator<ops::qs8, ops::nhwc, ops::reference>, Problem, Options...>;

  template <class... Residual>
  static void check(const Residual&... residual) {
    const codes src = noise(count_of(plan::input_shape()), 2);
    const codes wanted = packed_layer<oracle>()(src, residual...);
    CHECK(std::ranges::count(wanted, wanted[0]) < std::ssize(wanted) / 2);
    CHECK(packed_layer<plan>()(src, residual...) == wanted);
  }
};

constexpr ops::quantization in_floats{
    .src = {0.02F, -9}, .filter = {0.004F}, .dst = {0.05F, 3}, .residual = {0.03F, 20}};
constexpr ops::quantization as_tflite{
    .src = {0.02F, -9}, .filter = {0.004F}, .dst = {0.05F, 3}, .rounding = ops::rounding::tflite};

constexpr ops::conv2d_problem stem{.input = {1, 3, 11, 9},
                                   .outputs = 10,
                                   .window = {3, 2},
                                   .padding = {4, 1, 3, 2},
                                   .quantization = as_tflite};
constexpr ops::pool_problem halving{
    .input = {1, 10, 16, 11}, .window = 3, .stride = 2, .padding = 1, .src = as_tflite.dst};
constexpr ops::depthwise_problem blur{.input = {1, 10, 8, 6},
                                      .window = 3,
                                      .stride = {4, 1},
                                      .padding = 1,
                                      .flip = true,
                                      .quantization = as_tflite};
constexpr ops::conv1x1_problem mix{.input = {2, 6, 3, 5},
                                   .outputs = 7,
                                   .padding = 1,
                                   .activation = ops::hard_swish{},
                                   .quantization = in_floats};
constexpr ops::fully_connected_problem head{
    .input = {3, 5, 2, 3}, .outputs = 35, .quantization = in_floats};

using stem_plan = both_ways<ops::conv2d, stem>::plan;
using blur_plan = both_ways<ops::depthwise, blur>::plan;
using halving_plan = ops::firmware_plan<ops::max_pool<ops::qs8, ops::nhwc, mcu>, halving>;

TEST_CASE("firmware plans have the reference's bits") {
  both_ways<ops::conv2d, stem>::check();
  both_ways<ops::depthwise, blur>::check();
  both_ways<ops::conv1x1, mix, ops::with_residual>::check(noise(std::size_t{2} * 7 * 5 * 7, 3));
  both_ways<ops::fully_connected, head>::check();
}

// `run(src, dst)` must give `wanted` from its lead on, and refuse one byte less.
template <class Plan, class Run>
void check_in_place(const codes& src, const codes& wanted, const Run& run) {
  constexpr auto lead = static_cast<std::ptrdiff_t>(Plan::lead_bytes());
  codes both(lead + src.size() + wanted.size());
  std::ranges::copy(src, both.begin() + lead);
  const codes before = both;
  CHECK(run(both.data() + lead, both.data() + 1).code() == ops::errc::overlap);
  CHECK(both == before);
  REQUIRE(run(both.data() + lead, both.data()));
  both.resize(wanted.size());
  CHECK(both == wanted);
}

TEST_CASE("a firmware layer, or a pipeline of them, writes over its input") {
  packed_layer<stem_plan> first;
  packed_layer<blur_plan> last;
  const codes src = noise(count_of(stem.input), 4);
  const codes wide = first(src);
  check_in_place<stem_plan>(src, wide, [&](const std::int8_t* from, std::int8_t* to) {
    return stem_plan::run(from, first.weights, to, {first.workspace});
  });

  codes pooled(count_of(blur.input));
  using oracle = ops::constant_plan<ops::max_pool<ops::qs8, ops::nhwc, ops::reference>, halving>;
  REQUIRE(oracle::run(wide.data(), pooled.data()));
  using pipeline = ops::row_pipeline<stem_plan, halving_plan, blur_plan>;
  std::vector<std::byte> workspace(pipeline::workspace_bytes());
  CHECK(workspace.size() < wide.size());
  check_in_place<pipeline>(src, last(pooled), [&](const std::int8_t* from, std::int8_t* to) {
    return pipeline::run(from, {first.weights, {}, last.weights}, to, {workspace});
  });
}

TEST_CASE("a firmware plan refuses what would give a wrong result") {
  packed_layer<blur_plan> layer;
  const packed_layer<stem_plan> other;
  const codes src = noise(count_of(blur.input), 5);
  codes dst(count_of(blur_plan::output_shape()));
  const auto code_of = [&](const std::int8_t* from, const ops::packed_weights& weights,
                           std::span<std::byte> workspace) {
    return blur_plan::run(from, weights, dst.data(), {workspace}).code();
  };
  const std::span<std::byte> whole = layer.workspace;
  CHECK(code_of(nullptr, layer.weights, whole) == ops::errc::invalid_tensor);
  CHECK(code_of(src.data(), other.weights, whole) == ops::errc::wrong_weights);
  CHECK(code_of(src.data(), {}, whole) == ops::errc::wrong_weights);
  CHECK(code_of(src.data(), layer.weights, whole.subspan(4)) == ops::errc::short_buffer);
  codes shared(1024);
  CHECK(code_of(shared.data() + 8, layer.weights, std::as_writable_bytes(std::span(shared))) ==
        ops::errc::overlap);
  CHECK(dst == codes(dst.size()));
}

constexpr ops::map_problem<1> each_of_eight{.inputs = {{8}}};
constexpr ops::gather_problem three_of_four{.table = {4}, .indices = {3}};

TEST_CASE("firmware loops work in place, and refuse any other overlap or a wrong index") {
  using negate = ops::firmware_plan<ops::map<ops::fn::neg<>, ops::i8, mcu>, each_of_eight>;
  codes all{1, 2, 3, 4, 5, 6, 7, 8, 0, 0, 0, 0, 0, 0, 0, 0};
  CHECK(negate::run(all.data(), all.data() + 7).code() == ops::errc::overlap);
  CHECK(negate::run(all.data() + 7, all.data()).code() == ops::errc::overlap);
  CHECK(negate::run(all.data(), all.data() + 8));
  CHECK(negate::run(all.data() + 8, all.data() + 8));
  CHECK(std::equal(all.begin(), all.begin() + 8, all.begin() + 8));

  using pick = ops::firmware_plan<ops::gather<ops::i8(ops::i8, ops::i8), mcu>, three_of_four>;
  codes places{3, -4, 4};
  CHECK(pick::run(all.data(), places.data(), places.data()).code() ==
        ops::errc::index_out_of_range);
  places[2] = -2;
  CHECK(pick::run(all.data(), places.data(), places.data()));
  CHECK(places == codes{4, 1, 3});
}

}  // namespace
}  // namespace firmware_test
