// A user's own epilogues and layouts.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>
#include <vector>

#include <ops/backend/cpu/conv_transpose.hpp>
#include <ops/backend/cpu/depthwise.hpp>
#include <ops/backend/cpu/elementwise.hpp>
#include <ops/backend/cpu/epilogue.hpp>
#include <ops/backend/cpu/fused.hpp>
#include <ops/backend/cpu/local.hpp>
#include <ops/backend/cpu/packer.hpp>
#include <ops/backend/cpu/pool.hpp>
#include <ops/backend/cpu/relayout.hpp>
#include <ops/backend/cpu/softmax.hpp>
#include <ops/backend/reference.hpp>
#include <ops/constant_plan.hpp>

#include "layers/own_layouts.hpp"
#include "support/check.hpp"
#include "support/test_tensor.hpp"

namespace own_types {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)
using testing::require_close;
using testing::require_success;
using testing::test_tensor;

// One instruction set, and mostly constant plans: each kernel takes a second to compile.
constexpr testing::engine sampled = testing::best_built();
using sampled_isa = testing::isa_of<sampled>;
using on = cpu_with<sampled_isa>;
const doctest::skip unless_it_runs(!testing::host_runs(sampled));

test_tensor noise(dtype type, layout order, const shape& size) {
  test_tensor made(type, order, size);
  made.randomize(static_cast<std::uint32_t>(size.c + size.w));
  return made;
}

// The same values in another dtype or layout, by the tests' own indexing.
test_tensor copy_of(const test_tensor& given, dtype type, layout order) {
  test_tensor made(type, order, given.shape());
  std::memset(made.bytes().data(), 0, made.bytes().size());
  made.fill([&](const shape& at) { return at.c < given.shape().c ? given.get(at) : 0; });
  return made;
}

template <class Dtype>
storage_t<Dtype>* data_of(const test_tensor& whole) {
  return static_cast<storage_t<Dtype>*>(whole.view().data);
}

void require_values(const test_tensor& got, const test_tensor& expected, double tolerance) {
  require_close(got, copy_of(expected, got.view().dtype, got.view().layout),
                {tolerance, tolerance});
}

// The weights of any of the problems below. Quantized ones have one scale.
template <class Config>
struct some_weights {
  test_tensor filter = noise(typename Config::weights{}, nchw{}, {1, 1, 1, 20000});
  test_tensor bias = noise(typename Config::dst{}, nchw{}, {1, 1, 1, 64});
};

template <class Kernel, const auto& Problem, class... Addend>
auto pack_into(std::vector<std::byte>& storage) {
  using plan = constant_plan<Kernel, Problem, Addend...>;
  using config = typename Kernel::config;
  const some_weights<config> given;
  const typename plan::plain_weights stage{data_of<typename config::weights>(given.filter),
                                           data_of<typename config::dst>(given.bias)};
  storage.resize(plan::packed_bytes());
  if constexpr (requires { Problem.depthwise; }) {
    return *plan::pack({stage, stage}, storage);
  } else {
    return *plan::pack(stage, storage);
  }
}

template <class Config>
test_tensor input_for(const shape& size) {
  const typename Config::src type;
  return copy_of(noise(type, nchw{}, size), type, typename Config::src_layout{});
}
template <class Config>
test_tensor residual_for(const shape& size) {
  const typename Config::dst type;
  return copy_of(noise(type, nchw{}, size), type, typename Config::dst_layout{});
}

template <class Kernel, const auto& Problem, class... Addend>
test_tensor run_constant() {
  using plan = constant_plan<Kernel, Problem, Addend...>;
  using config = typename Kernel::config;
  using dst = typename config::dst;
  const test_tensor src = input_for<config>(plan::input_shape());
  test_tensor out(dst{}, typename config::dst_layout{}, plan::output_shape());
  std::vector<std::byte> storage;
  std::vector<std::byte> workspace(plan::workspace_bytes());
  const packed_weights weights = pack_into<Kernel, Problem, Addend...>(storage);
  const auto* const first = data_of<typename config::src>(src);
  if constexpr (sizeof...(Addend) == 0) {
    require_success(plan::run(first, weights, data_of<dst>(out), {workspace}));
  } else {
    const test_tensor residual = residual_for<config>(out.shape());
    require_success(
        plan::run(first, weights, data_of<dst>(residual), data_of<dst>(out), {workspace}));
  }
  return out;
}

// With a plan that is made at run time.
template <class Kernel>
test_tensor run_planned(const typename Kernel::problem& problem, bool has_residual) {
  using config = typename Kernel::config;
  using dst = typename config::dst;
  using dst_layout = typename config::dst_layout;
  const auto plan = Kernel::plan(problem);
  require_success(plan);
  const shape size = plan->output_shape();
  const test_tensor src = input_for<config>(problem.input);
  const test_tensor residual = residual_for<config>(size);
  test_tensor out(dst{}, dst_layout{}, size);
  const some_weights<config> given;
  typename Kernel::plan_type::addends added{};
  if (has_residual) added.residual = view<const dst, dst_layout>(data_of<dst>(residual), size);
  std::vector<std::byte> workspace(plan->plain_workspace_bytes());
  require_success(
      plan->run(view<const f32, typename config::src_layout>(data_of<f32>(src), problem.input),
                filter_view<const f32>(data_of<f32>(given.filter), plan->filter_shape()),
                {data_of<dst>(given.bias), static_cast<std::size_t>(size.c)}, added,
                view<dst, dst_layout>(data_of<dst>(out), size), {workspace}));
  return out;
}

// It is not 0 at 0, so padding lanes show if they keep its value.
struct shifted_softsign {
  template <class V>
  static V apply(const V& x) {
    return (x / (1 + ops::abs(x))) + 2;
  }
};
using own = epilogue<shifted_softsign>;

test_tensor after_own(const test_tensor& sums) {
  test_tensor made(f32{}, nchw{}, sums.shape());
  made.fill([&](const shape& at) { return (sums.get(at) / (1 + std::abs(sums.get(at)))) + 2; });
  return made;
}

template <template <class, class, class, class...> class Operator, class Types, class Layout,
          const auto& Problem, class... Addend>
void check_epilogue(double tolerance = 1e-4) {
  using with_own = Operator<Types, Layout, on, own>;
  require_values(run_constant<with_own, Problem, Addend...>(),
                 after_own(run_constant<Operator<Types, nchw, reference>, Problem, Addend...>()),
                 tolerance);
}

constexpr shape image{2, 21, 7, 9};
constexpr depthwise_problem blur{.input = image, .window = 3, .padding = 1};
constexpr conv1x1_problem mix{.input = image, .outputs = 19};
constexpr conv1x1_problem mix_codes{
    .input = image, .outputs = 19, .quantization = {.src = {0.01F}, .filter = {0.01F}}};
constexpr conv2d_problem dense{.input = image, .outputs = 32, .window = 3, .padding = 1};
constexpr conv_transpose_problem widen{
    .input = image, .outputs = 19, .window = 3, .stride = 2, .padding = 1, .output_padding = 1};
constexpr fully_connected_problem classify{.input = {3, 21, 2, 2}, .outputs = 19};
constexpr local_problem unshared{.input = {2, 3, 4, 4}, .outputs = 5, .window = 3};
constexpr separable_problem block{
    .input = image, .outputs = 19, .window = 3, .padding = 1, .depthwise = {relu6{}}};

struct twice_h {
  static constexpr layout_description info{"nhhw", "nhhw", 1};
};
struct block_of_3 {
  static constexpr layout_description info{"nchw3", "nchw", 3};
};
struct false_nchw {
  static constexpr layout_description info{"nchw", "nhcw", 1};
};

static_assert(supports<depthwise, f32, nhcw, cpu> && supports<max_pool, f32, hwcn, cpu> &&
              supports<conv2d, f32, from_to<nhcw, nchw44>, reference> &&
              supports<depthwise, f32, nhcw, cuda>);
static_assert(!supports<depthwise, f32, hwcn, cpu> && !supports<softmax, f32, nhwc4, cpu> &&
              !supports<depthwise, f32, from_to<nhcw, nchw>, cpu> &&
              !supports<depthwise, f32, hwcn, cuda>);
static_assert(!supports<relayout, f32, twice_h, cpu> && !supports<relayout, f32, block_of_3, cpu> &&
              !supports<relayout, f32, false_nchw, cpu>);

template <template <class, class, class, class...> class Operator, class Layouts,
          const auto& Problem>
void check_convolution_in() {
  require_values(run_constant<Operator<f32, Layouts, on>, Problem, with_residual>(),
                 run_constant<Operator<f32, nchw, reference>, Problem, with_residual>(), 1e-4);
}

template <class Kernel>
test_tensor run_unary(const typename Kernel::problem& problem) {
  using config = typename Kernel::config;
  const auto plan = Kernel::plan(problem);
  require_success(plan);
  const test_tensor src = input_for<config>(problem.input);
  test_tensor out(f32{}, typename config::dst_layout{}, plan->output_shape());
  std::vector<std::byte> workspace(plan->workspace_bytes());
  require_success(plan->run(
      view<const f32, typename config::src_layout>(data_of<f32>(src), src.shape()),
      view<f32, typename config::dst_layout>(data_of<f32>(out), out.shape()), {workspace}));
  return out;
}

template <template <class, class, class, class...> class Operator, class... Layouts>
void check_unary_in(const testing::problem_of<Operator>& problem) {
  const test_tensor expected = run_unary<Operator<f32, nchw, reference>>(problem);
  (require_values(run_unary<Operator<f32, Layouts, on>>(problem), expected, 1e-6), ...);
}

}  // namespace

TEST_CASE("an epilogue follows the bias and the residual of each convolution" * unless_it_runs) {
  check_epilogue<depthwise, f32, nchw16c, blur, with_residual>();
  check_epilogue<conv1x1, f32, nchw16c, mix>();
  check_epilogue<conv1x1, f32, nchw, mix>();
  check_epilogue<conv1x1, f16, nhwc, mix, with_residual>(2e-3);
  check_epilogue<conv1x1, types<qs8, qs8, f32>, nhwc, mix_codes>();
  check_epilogue<conv2d, f32, nhwc, dense, with_residual>();
  check_epilogue<conv_transpose, f32, nchw16c, widen, with_residual>();
  check_epilogue<fully_connected, f32, nhwc, classify>();
  check_epilogue<local, f32, nhwc, unshared>();
  check_epilogue<separable, f32, nchw16c, block>();
}

TEST_CASE("an epilogue works in plans that are made at run time" * unless_it_runs) {
  for (const bool has_residual : {false, true}) {
    const test_tensor expected =
        after_own(run_planned<conv1x1<f32, nchw, reference>>(mix, has_residual));
    require_values(run_planned<conv1x1<f32, nchw16c, on, own>>(mix, has_residual), expected, 1e-4);
    require_values(run_planned<conv1x1<f32, nhcw, reference, own>>(mix, has_residual), expected,
                   1e-6);
  }
}

TEST_CASE("an expression is an epilogue" * unless_it_runs) {
  using clipped = epilogue<fn::min<fn::relu<arg<0>>, number<6.0F>>>;
  require_values(run_constant<conv1x1<f32, nchw16c, on, clipped>, mix>(),
                 run_constant<conv1x1<f32, nchw, reference, relu6>, mix>(), 1e-4);
}

TEST_CASE("packer_for packs a transposed convolution with an epilogue" * unless_it_runs) {
  std::vector<std::byte> first;
  std::vector<std::byte> second;
  using here = conv_transpose<f32, nchw16c, on, own>;
  using elsewhere = conv_transpose<f32, nchw16c, packer_for<sampled_isa>, own>;
  CHECK(std::ranges::equal(pack_into<here, widen, with_residual>(first).bytes(),
                           pack_into<elsewhere, widen, with_residual>(second).bytes()));
}

TEST_CASE("only the option gives an epilogue, and it excludes an activation") {
  conv1x1_problem problem = mix;
  problem.activation = relu{};
  testing::check_error(conv1x1<f32, nhcw, reference, own>::plan(problem).error(),
                       errc::option_mismatch, "activation");
  problem.activation = activation{detail::epilogue_kind};
  testing::check_error(conv1x1<f32, nchw, reference>::plan(problem).error(), errc::invalid_problem,
                       "its function is unknown");
}

TEST_CASE("convolutions take a user's layouts" * unless_it_runs) {
  check_convolution_in<depthwise, nhcw, blur>();
  check_convolution_in<depthwise, ncwh16, blur>();
  check_convolution_in<conv1x1, nhcw, mix>();
  check_convolution_in<conv1x1, nwhc, mix>();
  check_convolution_in<conv1x1, nhwc4, mix>();
  check_convolution_in<conv2d, from_to<nhcw, ncwh16>, dense>();
  check_convolution_in<separable, ncwh16, block>();
}

TEST_CASE("operators without weights take a user's layouts" * unless_it_runs) {
  check_unary_in<relayout, from_to<nchw, nhcw>, from_to<hwcn, nhwc4>, from_to<nhwc4, nwhc>,
                 from_to<ncwh16, nchw>>({.input = image});
  check_unary_in<max_pool, nhcw, nhwc4, ncwh16, hwcn>({.input = image, .window = 3, .stride = 2});
  check_unary_in<softmax, nhcw, nwhc>({.input = image});
}

TEST_CASE("a user's layout lies in memory as it is described") {
  CHECK(layout(nhcw{}).dense_strides({2, 3, 4, 5}) == strides{60, 5, 15, 1});
  CHECK(layout(nhwc4{}).dense_strides({2, 5, 4, 5}) == strides{160, 4, 40, 8});
}

}  // namespace own_types
