// A constant plan has only its own schedule's code, and must give the bits of the run-time plan.
#include <algorithm>
#include <utility>
#include <vector>

#include <ops/backend/cpu/attention.hpp>
#include <ops/backend/cpu/batch_matmul.hpp>
#include <ops/backend/cpu/copy.hpp>
#include <ops/backend/cpu/elementwise.hpp>
#include <ops/backend/cpu/gather.hpp>
#include <ops/backend/cpu/map.hpp>
#include <ops/backend/cpu/normalization.hpp>
#include <ops/backend/cpu/reduce.hpp>
#include <ops/backend/cpu/resize.hpp>

#include "arrays/kernel.hpp"

namespace arrays::constant_plans_test {

namespace fn = ops::fn;
using ops::arg, ops::f32, ops::i8, ops::with_strides;

// The problems below meet every schedule with 4, 8 or 16 lanes. The engine that most hosts run
// takes them.
constexpr engine chosen = testing::is_built(engine::avx2) ? engine::avx2 : testing::best_built();
using backend = backend_of<chosen>;

// Each input has room for any of the problems.
template <class Output, class... Inputs>
std::vector<test_array> pick_inputs(Output (* /*signature*/)(Inputs...)) {
  std::vector<test_array> all;
  for (const ops::dtype type : {ops::dtype(Inputs{})...})
    all.push_back(pick_array(type, {8192}, -5, 5, type.is_float() ? 0x1p-20L : 1));
  return all;
}

template <class Kernel, const typename Kernel::problem& Problem>
void check_constant() {
  using fixed = ops::constant_plan<Kernel, Problem>;
  const auto plan = Kernel::plan(Problem);
  REQUIRE(plan);
  CHECK(fixed::output_shape() == plan->output_shape());
  CHECK(fixed::workspace_bytes(2) == plan->workspace_bytes(2));
  check_property(1, [&] {
    const std::vector<test_array> owned = pick_inputs(signature_of<Kernel>);
    inputs given;
    for (const test_array& each : owned) given.push_back(&each);
    const test_array outputs[]{{ops::i64{}, {8192}}, {ops::i64{}, {8192}}};
    const testing::guarded_buffer workspace(fixed::workspace_bytes());
    const auto run = [&](const auto& planned, const test_array& output) {
      const auto place = [](const test_array& array) { return array.first(); };
      testing::require_success(
          run_plan(planned, given, output, place, {workspace.bytes()}, signature_of<Kernel>));
    };
    run(*plan, outputs[0]);
    run(fixed{}, outputs[1]);
    require(std::ranges::equal(outputs[0].bytes(), outputs[1].bytes()), "the same bits");
  });
}

template <class Kernel, const typename Kernel::problem&... Problems>
void check_constants() {
  (check_constant<Kernel, Problems>(), ...);
}

constexpr ops::map_problem<2> by_rows{{{5, 67}, {67}}};
constexpr ops::map_problem<2> by_columns{{{5, 1}, {5, 67}}};
constexpr ops::map_problem<2> by_pairs{{{67, 2}, {2}}};
constexpr ops::map_problem<2> staged{{{67, 3}, {3}}};
constexpr ops::map_problem<2> of_scalars{};
constexpr ops::copy_problem sliced{with_strides({5, 9}, {12, 1})};
constexpr ops::copy_problem transposed{with_strides({33, 41}, {1, 33})};
constexpr ops::copy_problem filled{{5, 1}, {5, 37}};
constexpr ops::reduce_problem across{{5, 67}, {1}};
constexpr ops::reduce_problem down{{5, 67}, {0}};
constexpr ops::reduce_problem with_gaps{{67, 3}, {1}};
constexpr ops::gather_problem looked_up{{256}, {300}};
constexpr ops::gather_problem embedded{{9, 7}, {30}};
constexpr ops::resize_problem of_planes{{2, 5, 7}, {9, 20}};
constexpr ops::resize_problem of_pixels{{5, 7, 19}, {9, 4}, 0};
constexpr ops::resize_problem repeated{{5, 7, 19}, {10, 14}, 0, ops::interpolation::floor};
constexpr ops::layer_normalization_problem rows{{5, 67}};
constexpr ops::batch_matmul_problem tall{{101, 9}, {9, 75}};
constexpr ops::batch_matmul_problem one_row{{2, 1, 9}, {9, 5}};
constexpr ops::attention_problem two_blocks{{29, 5}, {401, 5}, {401, 19}};

TEST_CASE("constant plans of arrays have the bits of run-time plans" *
          doctest::skip(!testing::host_runs(chosen))) {
  check_constants<ops::map<fn::mul<arg<0>, fn::sigmoid<arg<1>>>, f32, backend>, by_rows, by_columns,
                  by_pairs, staged, of_scalars>();
  check_constants<ops::copy<f32, backend>, sliced, transposed, filled>();
  check_constants<ops::reduce<ops::reduction::mean, arg<0>, f32, backend>, across, down,
                  with_gaps>();
  check_constants<ops::gather<i8(i8, i8), backend>, looked_up, embedded>();
  check_constants<ops::resize<f32, backend>, of_planes, of_pixels, repeated>();
  check_constants<ops::layer_normalization<f32, backend>, rows>();
  check_constants<ops::batch_matmul<f32, backend>, tall, one_row>();
  check_constants<ops::attention<f32, backend>, two_blocks>();
}

// Each pixel has the channels 1, 2 and so on, and each is multiplied by itself.
template <const ops::binary_problem& Problem>
void check_squares() {
  constexpr ops::shape size = Problem.input;
  constexpr index_t count = size.c * size.h * size.w;
  const auto channel = [&](index_t i) -> exact { return 1 + (i % size.c); };
  const test_array both(f32{}, {count}, counted(count, channel));
  const test_array factors(f32{}, {size.c}, counted(size.c, channel));
  auto* const data = reinterpret_cast<float*>(both.first());
  REQUIRE(ops::constant_plan<ops::multiply<f32, ops::nhwc, backend>, Problem>::run(
      data, reinterpret_cast<float*>(factors.first()), data));
  require_close(both.read(), counted(count, [&](index_t i) { return channel(i) * channel(i); }));
}

constexpr ops::binary_problem staged_pixels{{1, 3, 9, 9}, {1, 3, 1, 1}};
constexpr ops::binary_problem joined_pixels{{1, 2, 9, 9}, {1, 2, 1, 1}};

TEST_CASE("a constant multiply has the code for its short rows" *
          doctest::skip(!testing::host_runs(chosen))) {
  check_squares<staged_pixels>();
  check_squares<joined_pixels>();
}

}  // namespace arrays::constant_plans_test
