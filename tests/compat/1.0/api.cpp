// Every operator and every public concept of release 1.0, once. It prints "ok".
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include <ops/ops.hpp>

static_assert(OPKILN_VERSION >= 10000 && OPKILN_VERSION_MAJOR >= 1);

namespace ops = opkiln;
using on = ops::reference;
using small_cpu = ops::cpu_with<ops::isa::portable>;
using floats = std::vector<float>;

#define EXPECT(...) ((__VA_ARGS__) ? void() : (std::printf("line %d\n", __LINE__), std::exit(1)))

const ops::shape pair{1, 1, 1, 2};
const floats x{3, -4};
const floats two{2};
floats y(2);
const ops::view<const ops::f32, ops::nchw> src(x.data(), pair);
const ops::view<ops::f32, ops::nchw> dst(y.data(), pair);
const ops::view<ops::f32, ops::nchw> first = dst.slice({0, 0, 0, 0}, {1, 1, 1, 1});
const ops::filter_view<const ops::f32> doubling(two.data(), {1, 1, 1, 1}, ops::filter_format::oihw);

void convolutions() {
  EXPECT(ops::run_depthwise<on>(src, doubling, two, dst, {.activation = ops::relu6{}}) && y == floats{6, 0});
  EXPECT(ops::run_conv1x1<on>(src, doubling, {}, dst, {.activation = ops::clamp(-1, 1)}) && y == floats{1, -1});
  EXPECT(ops::run_conv2d<on>(src, doubling, {}, dst, {.stride = 1, .dilation = {1, 1}, .flip = true}) && y == floats{6, -8});
  EXPECT(ops::run_fully_connected<on>(src, ops::filter_view<const ops::f32>(x.data(), {1, 1, 1, 2}), {}, first) && y[0] == 25);
  const ops::filter_shape each{.outputs = 1, .inputs = 1, .h = 1, .w = 1, .positions = {1, 2}};
  const ops::filter_view<const ops::f32> own(x.data(), each, ops::filter_format::local);
  EXPECT(ops::run_local<on>(src, own, {}, dst) && y == floats{9, 16});

  EXPECT(ops::run_depthwise_backward_data<on>(src, doubling, dst) && y == floats{6, -8});
  EXPECT(ops::run_local_backward_data<on>(src, own, dst) && y == floats{9, 16});
  EXPECT(ops::run_conv1x1_backward_data<on>(src, doubling, dst) && y == floats{6, -8});
  const ops::filter_view<ops::f32> gradient(y.data(), {1, 1});
  EXPECT(ops::run_depthwise_backward_filter<on>(src, src, gradient) && y[0] == 25);
  EXPECT(ops::run_local_backward_filter<on>(src, src, ops::filter_view<ops::f32>(y.data(), each, ops::filter_format::local)) && y == floats{9, 16});
  EXPECT(ops::run_conv1x1_backward_filter<on>(src, src, gradient) && y[0] == 25);
  EXPECT(ops::run_bias_backward<on>(src, {y.data(), 1}) && y[0] == -1);

  const floats ones(16, 1);
  floats product(4);
  EXPECT(ops::run_matmul<ops::matrix_format::mk4, ops::f32, ops::f32, on>(4, 4, 1, ones.data(), ones.data(), product.data()) && product[3] == 4);
  EXPECT(ops::convert_filter(doubling, ops::filter_view<ops::f32>(product.data(), {1, 1}, ops::filter_format::oihw4o)) && product == floats{2, 0, 0, 0});
}

void without_weights() {
  EXPECT(ops::run_activate<on>(src, dst, {.activation = ops::hard_sigmoid{}}) && y == floats{1, 0});
  EXPECT(ops::run_add<on>(src, src, dst, {.activation = ops::relu{}}) && y == floats{6, 0});
  EXPECT(ops::run_multiply<on>(src, src, dst, {.other_input = pair}) && y == floats{9, 16});
  EXPECT(ops::run_softmax<on>(src, dst) && y == floats{1, 1});
  EXPECT(ops::run_max_pool<on>(src, first, {.window = {1, 2}}) && y[0] == 3);
  EXPECT(ops::run_average_pool<on>(src, dst, {.window = {1, 2}, .padding = {0, 1, 0, 0}, .counts_padding = true}) && y == floats{1.5F, -0.5F});
  EXPECT(ops::run_global_max_pool<on>(src, first) && y[0] == 3);
  EXPECT(ops::run_global_average_pool<on>(src, first) && y[0] == -0.5F);
  EXPECT(ops::run_rotate<on>(src, dst, {.rotation = ops::rotation::half}) && y == floats{-4, 3});

  std::array<std::int8_t, 2> bytes{};
  const ops::view<ops::qs8, ops::nchw> codes(bytes.data(), pair, ops::row_stride(2));
  EXPECT(ops::run_quantize<on>(src, codes, {.dst = {.scale = 0.5F, .zero_point = 1}}) && bytes[1] == -7);
  EXPECT(ops::run_dequantize<on>(codes, dst, {.src = {0.5F, 1}}) && y == x);
  std::array<ops::float16, 2> halves{};
  const ops::view<ops::f16, ops::nhwc> narrow(halves.data(), pair, {.batch = 2, .plane = 1, .row = 2, .pixel = 1});
  EXPECT(ops::run_relayout<on>(src, narrow, {.channels = {0}, .scale = 2, .offset = 1}) && static_cast<float>(halves[0]) == 7);
  EXPECT(ops::megdnn::deduce({ops::megdnn::relayout_mode::NCHW_NCHW4}, {1, 3, 1, 1}, ops::f32{})->bytes == 16);
}

struct own_executor {
  int workers() const { return 2; }
  void parallel_for(ops::index_t count, ops::task_ref work) const {
    while (count-- > 0) work(count, 1);
  }
};

void plans() {
  using layer = ops::conv1x1<ops::types<ops::qa8, ops::qs8, ops::qa8>, ops::nhwc, small_cpu, ops::stride<1>,
                             ops::input_shape<1, 1, 1, 2>, ops::rounded<ops::rounding::megdnn>, ops::identity>;
  constexpr layer::problem problem{.outputs = 1, .quantization = {.src = {1, 10}, .dst = {1, 0}, .residual = {1, 0}}};
  constexpr ops::memory_needs needs = *layer::needs(problem, 2);
  static std::byte storage[needs.packed_bytes];
  static std::byte workspace[needs.workspace_bytes];
  const ops::result<layer::plan_type> plan = layer::plan(problem);
  const std::uint8_t in[]{11, 12};
  std::uint8_t out[2];
  const std::int8_t weight[]{3};
  const std::array<std::int32_t, 2> full{1, 2};
  const auto weights = plan->pack({weight, plan->filter_shape(), ops::filter_format::ohwi, two}, std::array{1}, storage);
  const own_executor threads;
  EXPECT(plan->run({in, pair}, *weights, {.full_bias = {full.data(), pair}, .residual = {in, pair}},
                   {out, plan->output_shape()}, {.workspace = workspace, .executor = threads}));
  EXPECT(out[0] == 21 && out[1] == 30 && plan->key() == layer::key);

  using block = ops::separable<ops::f32, ops::nchw, on, ops::window<1>, ops::dilation<1>>;
  const auto fused = block::plan({.input = pair, .outputs = 1, .depthwise = {.activation = ops::relu{}}});
  std::vector<std::byte> scratch(fused->plain_workspace_bytes());
  EXPECT(fused->run(src, {.depthwise = {doubling}, .project = {doubling, two}}, dst, {scratch}) && y == floats{14, 2});
}

void sets() {
  static_assert(ops::supports<ops::inverted_residual, ops::bf16, ops::nhwcd4, ops::cpu> && ops::supports<ops::local, ops::f16, ops::nchw88, ops::hip>);
  using kernels = ops::kernel_set<ops::product<ops::rotate, ops::mp_list<ops::u8, ops::f32>, ops::nchw, on, ops::rotated<ops::rotation::half>>>;
  const ops::result<ops::any_plan<ops::rotate>> plan = kernels::plan<ops::rotate>({ops::f32{}, ops::nchw{}, on{}}, {pair, ops::rotation::half});
  EXPECT(plan->run(ops::any_const_view(x.data(), ops::f32{}, ops::nchw{}, pair), ops::any_view(dst)) && y == floats{-4, 3});
  const auto absent = kernels::plan<ops::rotate>({ops::f16{}, ops::nchw16c{}, ops::cuda{}}, {pair});
  EXPECT(absent.error().code() == ops::errc::missing_kernel && !ops::message(absent).empty() && kernels::contents().size() == 2);
}

int main() {
  convolutions();
  without_weights();
  plans();
  sets();
  std::puts("ok");
}
