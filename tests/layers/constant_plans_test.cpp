// Constant plans against run-time plans, on a problem for each method and tile of each schedule.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <random>
#include <span>
#include <type_traits>
#include <vector>

#include <ops/backend/cpu.hpp>
#include <ops/backend/cpu/packer.hpp>
#include <ops/constant_plan.hpp>
#include <ops/message.hpp>

#include "support/check.hpp"

namespace constant_plans {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)
using testing::engine;

// One instruction set, the best that is built: each of these kernels takes a second to compile.
constexpr engine sampled = testing::best_built();
using sampled_isa = testing::isa_of<sampled>;
using on = cpu_with<sampled_isa>;

template <class Element>
std::vector<Element> noise(std::size_t count) {
  std::minstd_rand random(count);
  std::vector<Element> values(count);
  for (Element& value : values) {
    const int code = static_cast<int>((random() >> 8) % 201) - 100;
    if constexpr (std::is_integral_v<Element>) {
      value = static_cast<Element>(code);
    } else {
      value = static_cast<Element>(static_cast<float>(code) / 97);
    }
  }
  return values;
}

template <class Dtype, class Layout>
auto noise_of(const shape& size) {
  return noise<storage_t<Dtype>>(view<Dtype, Layout>::storage_size(size));
}

template <class Left, class Right>
bool have_same_bytes(const Left& a, const Right& b) {
  return std::ranges::equal(std::as_bytes(std::span(a)), std::as_bytes(std::span(b)));
}

template <template <class, class, class, class...> class Operator, class Types, class Layouts,
          const auto& Problem, class... Addend>
void check_convolution() {
  using config = typename Operator<Types, Layouts, on>::config;
  using constant = constant_plan<Operator<Types, Layouts, on>, Problem, Addend...>;
  using src_type = typename config::src;
  using dst_type = typename config::dst;
  using dst_layout = typename config::dst_layout;
  const auto plan =
      testing::plan_on<Operator>(sampled, config::key.types, config::key.layout, Problem);
  REQUIRE_MESSAGE(plan, message(plan));
  const shape in = plan->input_shape();
  const shape out = plan->output_shape();
  const auto src = noise_of<src_type, typename config::src_layout>(in);
  const auto residual = noise_of<dst_type, dst_layout>(out);
  const auto filter =
      noise<storage_t<typename config::weights>>(filter_elements(plan->filter_shape()));
  const auto bias = noise<storage_t<bias_dtype<dst_type>>>(static_cast<std::size_t>(out.c));

  auto right = residual;
  std::vector<std::byte> workspace(plan->plain_workspace_bytes());
  typename any_plan<Operator>::addends added{};
  if (sizeof...(Addend) != 0)
    added.residual = view<const dst_type, dst_layout>(residual.data(), out);
  REQUIRE(
      plan->run(view<const src_type, typename config::src_layout>(src.data(), in),
                filter_view<const typename config::weights>(filter.data(), plan->filter_shape()),
                {bias.data(), bias_dtype<dst_type>{}, bias.size()}, added,
                view<dst_type, dst_layout>(right.data(), out), {workspace}));

  auto got = residual;
  std::vector<std::byte> storage(constant::packed_bytes());
  const auto packed = constant::pack({filter.data(), bias.data()}, storage);
  workspace.assign(constant::workspace_bytes(), std::byte{0xFF});
  workspace.shrink_to_fit();
  if constexpr (sizeof...(Addend) == 0) {
    REQUIRE(constant::run(src.data(), *packed, got.data(), {workspace}));
  } else {
    REQUIRE(constant::run(src.data(), *packed, residual.data(), got.data(), {workspace}));
  }
  CHECK(have_same_bytes(got, right));
  CHECK(!have_same_bytes(got, residual));

  using packer =
      constant_plan<Operator<Types, Layouts, packer_for<sampled_isa>>, Problem, Addend...>;
  std::vector<std::byte> elsewhere(packer::packed_bytes());
  CHECK(have_same_bytes(packer::pack({filter.data(), bias.data()}, elsewhere)->bytes(),
                        packed->bytes()));
}

template <template <class, class, class, class...> class Operator, class Types, class Layouts,
          const auto& Problem>
void check_weightless() {
  using config = typename Operator<Types, Layouts, on>::config;
  using constant = constant_plan<Operator<Types, Layouts, on>, Problem>;
  const auto plan =
      testing::plan_on<Operator>(sampled, config::key.types, config::key.layout, Problem);
  REQUIRE_MESSAGE(plan, message(plan));
  const auto src = noise_of<typename config::src, typename config::src_layout>(plan->input_shape());
  auto right = noise_of<typename config::dst, typename config::dst_layout>(plan->output_shape());
  auto got = right;
  const view<const typename config::src, typename config::src_layout> from(src.data(),
                                                                           plan->input_shape());
  const view<typename config::dst, typename config::dst_layout> to(right.data(),
                                                                   plan->output_shape());
  std::vector<std::byte> workspace(constant::workspace_bytes());
  if constexpr (requires { plan->other_shape(); }) {
    REQUIRE(plan->run(from, from, to, {workspace}));
    REQUIRE(constant::run(src.data(), src.data(), got.data(), {workspace}));
  } else {
    REQUIRE(plan->run(from, to, {workspace}));
    REQUIRE(constant::run(src.data(), got.data(), {workspace}));
  }
  CHECK(have_same_bytes(got, right));
}

constexpr quantization codes{{0.02F, 3}, {0.01F}, {0.05F, -7}, {0.04F, 1}};
constexpr shape image{1, 32, 12, 21};

constexpr depthwise_problem rolled{
    .input = image, .window = 3, .padding = 1, .activation = relu6{}};
constexpr depthwise_problem rolled_by_2{
    .input = {2, 20, 13, 21}, .window = 3, .stride = 2, .padding = 1};
constexpr depthwise_problem banded{.input = {1, 16, 101, 300}, .window = 3, .padding = {2, 1}};
constexpr depthwise_problem padded_bands{
    .input = {1, 16, 30, 1100}, .window = 3, .padding = {7, 1}};
constexpr depthwise_problem sliding{
    .input = image, .window = 5, .padding = 2, .activation = silu{}};
constexpr depthwise_problem dilated{.input = image, .window = 3, .padding = 2, .dilation = 2};
constexpr depthwise_problem few_taps{.input = image, .window = 2, .stride = 2};
constexpr depthwise_problem narrow{
    .input = {1, 70, 5, 3}, .window = 3, .padding = 1, .quantization = codes};
// Their schedules differ only in the stride that they serve.
constexpr depthwise_problem even_window{.input = image, .window = 4};
constexpr depthwise_problem even_window_by_2{.input = image, .window = 4, .stride = 2};
constexpr depthwise_problem multiplied{.input = {1, 3, 9, 11}, .window = 3, .multiplier = 2};
constexpr depthwise_problem rolled_codes{
    .input = {1, 64, 9, 12}, .window = 3, .padding = 1, .quantization = codes};
constexpr depthwise_problem wide_codes{
    .input = {1, 20, 12, 21}, .window = 5, .padding = 2, .quantization = codes};

constexpr conv1x1_problem long_lines{.input = {1, 32, 30, 31}, .outputs = 80, .activation = relu{}};
constexpr conv1x1_problem pointwise{.input = image, .outputs = 48, .quantization = codes};
constexpr conv1x1_problem in_passes{.input = {1, 300, 12, 21}, .outputs = 44, .activation = relu{}};
constexpr conv1x1_problem one_pixel{
    .input = {1, 32, 1, 1}, .outputs = 20, .activation = hard_swish{}};
constexpr conv1x1_problem sampled_pixels{
    .input = {2, 6, 7, 9}, .outputs = 10, .groups = 2, .stride = 2, .padding = 1};

constexpr conv2d_problem chunked{.input = image, .outputs = 24, .window = 3, .padding = 1};
constexpr conv2d_problem tapwise{
    .input = {1, 96, 9, 9}, .outputs = 24, .window = 3, .padding = 6, .dilation = 6};
constexpr conv2d_problem stem{.input = {1, 3, 9, 40},
                              .outputs = 32,
                              .window = 3,
                              .stride = 2,
                              .padding = 1,
                              .quantization = codes};
constexpr fully_connected_problem classifier{.input = {3, 5000, 1, 1}, .outputs = 10};

constexpr relayout_problem moved{.input = image};
constexpr relayout_problem few_pixels{.input = {2, 19, 1, 3}};
constexpr relayout_problem normalised{.input = {1, 3, 9, 11}, .scale = 0.5F};
constexpr rotate_problem turned{.input = {1, 3, 40, 50}};
constexpr pool_problem pooled{.input = image, .window = 2, .stride = 2};
constexpr binary_problem summed{.input = image, .activation = sigmoid{}};

// Choosing for each of its strips would take more steps than a compiler allows.
constexpr separable_problem tall{
    .input = {1, 64, 1'000'000, 400}, .outputs = 16, .window = 3, .padding = 1};
static_assert(constant_plan<separable<f32, nchw16c, on>, tall>::workspace_bytes() > 0);

TEST_CASE("constant plans: depthwise has the bits of run-time plans" *
          doctest::skip(!host_runs(sampled))) {
  check_convolution<depthwise, f32, nchw16c, rolled>();
  check_convolution<depthwise, f32, nchw16c, banded>();
  check_convolution<depthwise, f32, nchw16c, padded_bands>();
  check_convolution<depthwise, f32, nchw16c, sliding, with_residual>();
  check_convolution<depthwise, f32, nchw16c, few_taps>();
  check_convolution<depthwise, f32, nchw44, rolled_by_2>();
  check_convolution<depthwise, f32, nhwc, dilated>();
  check_convolution<depthwise, f32, nhwc, narrow>();
  check_convolution<depthwise, f32, nhwc, multiplied>();
  check_convolution<depthwise, f32, nchw, rolled_by_2>();
  check_convolution<depthwise, f32, nchw, even_window>();
  check_convolution<depthwise, f32, nchw, even_window_by_2>();
  check_convolution<depthwise, qs8, nhwc, rolled_codes>();
  check_convolution<depthwise, qs8, nhwc, narrow>();
  check_convolution<depthwise, qs8, nhwc, wide_codes, with_residual>();
}

TEST_CASE("constant plans: products have the bits of run-time plans" *
          doctest::skip(!host_runs(sampled))) {
  check_convolution<conv1x1, f32, nchw16c, long_lines>();
  check_convolution<conv1x1, f32, nchw16c, pointwise, with_residual>();
  check_convolution<conv1x1, f32, nchw16c, in_passes, with_residual>();
  check_convolution<conv1x1, f32, nchw16c, one_pixel>();
  check_convolution<conv1x1, f32, nhwc, sampled_pixels>();
  check_convolution<conv1x1, f32, nchw, pointwise>();
  check_convolution<conv1x1, qs8, nhwc, pointwise>();
  check_convolution<conv2d, f32, nchw16c, chunked>();
  check_convolution<conv2d, f32, nchw16c, tapwise>();
  check_convolution<conv2d, f32, from_to<nchw, nchw16c>, stem>();
  check_convolution<conv2d, qs8, nhwc, stem>();
  check_convolution<fully_connected, f32, nhwc, classifier>();
}

TEST_CASE("constant plans: the others have the bits of run-time plans" *
          doctest::skip(!host_runs(sampled))) {
  check_weightless<relayout, f32, from_to<nchw, nchw16c>, moved>();
  check_weightless<relayout, u8, from_to<nhwc, nchw>, moved>();
  check_weightless<relayout, f32, from_to<nchw44, nchw>, few_pixels>();
  check_weightless<relayout, from_to<u8, f32>, from_to<nhwc, nchw44>, normalised>();
  check_weightless<ops::rotate, u8, nhwc, turned>();
  check_weightless<max_pool, f32, nhwc, pooled>();
  check_weightless<add, f32, nhwc, summed>();
}

TEST_CASE("constant plans: a run refuses what the compiler cannot see" *
          doctest::skip(!host_runs(sampled))) {
  using plan = constant_plan<conv1x1<f32, nchw16c, on>, one_pixel>;
  using other = constant_plan<conv1x1<f32, nchw16c, on>, long_lines>;
  static_assert(plan::output_shape() == shape{1, 20, 1, 1});
  const auto filter = noise<float>(32UL * 80);
  std::vector<float> memory(64, 7);
  float* const src = memory.data();
  float* const dst = src + 32;
  std::vector<std::byte> storage(plan::packed_bytes() + other::packed_bytes());
  std::vector<std::byte> workspace(plan::workspace_bytes());
  const std::span own = std::span(storage).first(plan::packed_bytes());
  const packed_weights packed = *plan::pack({filter.data()}, own);
  const packed_weights others =
      *other::pack({filter.data()}, std::span(storage).subspan(own.size()));

  CHECK(plan::pack({filter.data()}, own.first(own.size() - 64)).error().code() ==
        errc::short_buffer);
  CHECK(plan::pack({}, own).error().code() == errc::invalid_tensor);
  CHECK(plan::run(src, others, dst, {workspace}).code() == errc::wrong_weights);
  CHECK(plan::run(src, {}, dst, {workspace}).code() == errc::wrong_weights);
  CHECK(plan::run(src, packed, dst - 1, {workspace}).code() == errc::overlap);
  CHECK(plan::run(nullptr, packed, dst, {workspace}).code() == errc::invalid_tensor);
  CHECK(message(plan::run(src, packed, dst)) == "the workspace or the storage is too small");
  CHECK(std::ranges::count(memory, 7) == 64);
  CHECK(plan::run(src, packed, dst, {workspace}));
}

}  // namespace
}  // namespace constant_plans
