// The operators and public concepts that release 1.1 added, once each. It prints "ok".
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include <ops/ops.hpp>

static_assert(OPKILN_VERSION >= 10100);

namespace ops = opkiln;
namespace fn = ops::fn;
using ops::arg;
using on = ops::reference;
using small_cpu = ops::cpu_with<ops::isa::portable>;
using floats = std::vector<float>;

#define EXPECT(...) ((__VA_ARGS__) ? void() : (std::printf("line %d\n", __LINE__), std::exit(1)))

const floats x{3, -1};
floats y(2);
std::vector<std::byte> scratch(1 << 20), kept(1 << 16);

struct softsign {
  template <class V>
  OPKILN_FUNCTION static V apply(V v) { return v / (1 + ops::abs(v)); }
};

void arrays() {
  using scaled = ops::map<fn::mul<fn::call<softsign, arg<0>>, ops::number<4.0F>>, ops::f32, small_cpu>;
  static constexpr scaled::problem pair{.inputs = {{2}}};
  EXPECT(ops::constant_plan<scaled, pair>::run(x.data(), y.data()) && y == floats{3, -2});
  EXPECT(ops::copy<ops::f32, on>::run({.input = ops::with_strides({2}, {-1})}, &x[1], y.data()) && y == floats{-1, 3});
  EXPECT(ops::reduce<ops::reduction::sum, fn::abs<>, ops::f32, on>::run({.input = {2}, .axes = {0}}, x.data(), y.data()) && y[0] == 4);
  const std::int32_t indices[]{1, 2};
  using lookup = ops::gather<ops::f32(ops::f32, ops::i32), on>;
  EXPECT(lookup::run({.table = {2}, .indices = {1}}, x.data(), indices, y.data()) && y[0] == -1);
  EXPECT(lookup::run({.table = {2}, .indices = {2}}, x.data(), indices, y.data()).code() == ops::errc::index_out_of_range);
  EXPECT(ops::resize<ops::f32, on>::run({.input = {1, 1, 1, 2}, .output = {1, 1}, .axis = 2}, x.data(), y.data()) && y[0] == 1);
  EXPECT(ops::layer_normalization<ops::f32, on>::run({.input = {2}}, x.data(), x.data(), x.data(), y.data()) && std::abs(y[0] - 6) < 1e-3F);
  EXPECT(ops::group_normalization<ops::f32, on>::plan({.input = {1, 2, 1}, .groups = 1}) && ops::instance_normalization<ops::f32, on>::plan({.input = {1, 1, 2}}));
  EXPECT(ops::batch_matmul<ops::f32, on>::run({.left = {1, 2}, .right = {2, 1}}, x.data(), x.data(), y.data()) && y[0] == 10);
  EXPECT(ops::attention<ops::f32, on>::run({.query = {1, 2}, .key = {1, 2}, .value = {1, 2}}, x.data(), x.data(), x.data(), y.data()) && y == x);
}

void convolutions() {
  static constexpr ops::conv1x1_problem doubling{.input = {1, 1, 1, 2}, .outputs = 1};
  using fixed = ops::constant_plan<ops::conv1x1<ops::f32, ops::nhwc, small_cpu, ops::epilogue<fn::neg<>>>, doubling, ops::with_residual>;
  const float two = 2;
  const auto packed = fixed::pack({.filter = &two}, kept);
  EXPECT(packed && fixed::run(x.data(), *packed, x.data(), y.data(), {scratch}) && y == floats{-9, 3});
  EXPECT(ops::conv2d<ops::f32, ops::nhwc, on, ops::winograd<2>>::plan({.input = {1, 2, 4, 4}, .outputs = 2, .window = 3, .padding = 1}));
  EXPECT(ops::conv_transpose<ops::f32, ops::nchw, on>::plan({.input = {1, 1, 1, 2}, .outputs = 1, .window = 2, .stride = 2})->output_shape().w == 4);
  static_assert(ops::supports<ops::conv2d, ops::f16, ops::nhwc, ops::cuda> && ops::supports<ops::softmax, ops::f32, ops::nchw, ops::hip>);
}

void frames() {
  constexpr ops::preprocess_problem mirrored{.format = ops::pixel_format::grey, .frame = {1, 2}, .mirror = true, .output = {1, 2}, .mean = {1, 1, 1}};
  const std::uint8_t pixels[]{5, 9};
  floats image(6);
  const auto plan = ops::preprocess<ops::f32, ops::nchw, on>::plan(mirrored);
  EXPECT(plan && plan->run({.planes = {{pixels}}}, {image.data(), plan->output_shape()}, {scratch}) && image[0] == 8);
  EXPECT(ops::box_in_frame(mirrored, {.left = 0, .top = 0, .right = 1, .bottom = 1})->left == 1);
}

int main() {
  arrays();
  convolutions();
  frames();
  std::puts("ok");
}
