// The library as programs use it: kernel types, options, sets and one-call forms, on `ops::cpu`.
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <string>
#include <type_traits>
#include <vector>

#include <ops/ops.hpp>

#include "conv/agreement.hpp"
#include "conv/generate.hpp"
#include "support/check.hpp"

namespace {

using namespace testing;  // NOLINT(google-build-using-namespace)
using ops::f32;
using ops::mp_list;
using ops::nhwc;

using blur = ops::depthwise<f32, nhwc, ops::cpu, ops::window<3>, ops::stride<1>, ops::relu6>;
using plain = ops::depthwise<f32, nhwc, ops::reference>;
using turner = ops::rotate<ops::u8, nhwc, ops::cpu, ops::rotated<ops::rotation::half>>;

static_assert(
    ops::supports<ops::conv1x1, ops::types<ops::qa8, ops::qs8, ops::qa8>, ops::nchw44, ops::cpu>);
static_assert(!ops::supports<ops::local, ops::qs8, ops::nchw, ops::cpu>);
static_assert(std::is_trivially_copyable_v<blur::plan_type> &&
              std::is_trivially_copyable_v<ops::status>);
static_assert(
    std::is_same_v<ops::kernel_set<blur, mp_list<turner, blur>, ops::kernel_set<turner>>::list,
                   mp_list<blur, turner>>);
static_assert(
    ops::kernel_set<ops::product<ops::depthwise, mp_list<f32, ops::qs8>,
                                 mp_list<ops::nchw, nhwc, ops::nchw44>, ops::reference>>::contents()
        .size() == 6);
static_assert(ops::kernel_set<>::contents().empty());

// Options in any order, and each kind of tile. Only the host's best instruction set runs.
using fixed_kernels = mp_list<
    blur,
    ops::depthwise<f32, ops::nchw44, ops::cpu, ops::hard_swish, ops::stride<2>, ops::window<5>>,
    ops::depthwise<ops::qs8, ops::nchw16c, ops::cpu, ops::window<2, 3>, ops::stride<2, 1>,
                   ops::dilation<1>>>;

template <class Kernel>
void check_fixed_kernel() {
  subject on = subject_of(engine::reference);
  on.plan_conv = [](const conv_problem& p) {
    return ops::kernel_set<Kernel>::template plan<ops::depthwise>(Kernel::key, p.as_depthwise());
  };
  constexpr ops::depthwise_problem fixed = Kernel::config::fixed;
  check_property(150, [&] {
    conv_problem problem{.types = Kernel::key.types, .layout = Kernel::key.layout.src};
    problem.input = {1, pick(1, 40), pick(5, 30), pick(5, 30)};
    problem.multiplier = one_in(5) ? 2 : 1;
    problem.window = fixed.window;
    problem.stride = fixed.stride;
    problem.padding = {pick(0, 2), pick(0, 2), pick(0, 2), pick(0, 3)};
    problem = pick_epilogue(problem);
    problem.activation = fixed.activation.value_or(problem.activation);
    require_agreement(on, problem);
  });
}

template <class Dtype = f32, class Layout = nhwc, class Elements>
auto view_of(Elements& elements, const ops::shape& size) {
  return ops::view<Dtype, Layout>(elements.data(), size);
}

}  // namespace

TEST_CASE("fixing options changes no result") {
  boost::mp11::mp_for_each<fixed_kernels>(
      []<class Kernel>(Kernel) { check_fixed_kernel<Kernel>(); });
}

TEST_CASE("a problem takes a kernel's options, and may not contradict them") {
  const ops::shape input{1, 4, 8, 8};
  CHECK(blur::plan({input})->output_shape() == ops::shape{1, 4, 6, 6});
  check_error(blur::plan({input, 5}).error(), ops::errc::option_mismatch,
              "window: it is 5x5, but the kernel's type fixes it at 3x3");
  check_error(blur::plan({.input = input, .activation = ops::relu{}}).error(),
              ops::errc::option_mismatch, "activation");
  check_error(turner::plan({input, ops::rotation::clockwise}).error(), ops::errc::option_mismatch,
              "rotation");
  using sized = ops::rotate<f32, nhwc, ops::reference, ops::input_shape<1, 3, 4, 5>>;
  CHECK(sized::plan({})->output_shape() == ops::shape{1, 3, 5, 4});
  check_error(sized::plan({input}).error(), ops::errc::option_mismatch,
              "fixes its shape at 1x3x4x5");
}

TEST_CASE("ops::cpu takes the best instruction set") {
  const std::string chosen = blur::plan({{1, 4, 8, 8}})->instruction_set();
  const auto* const best =
      std::find_if(host_engines.begin() + 1, host_engines.end(), processor_has);
  CHECK(chosen == name_of(*best));
}

TEST_CASE("a set dispatches over its members alone") {
  using set = ops::kernel_set<blur, plain, turner>;
  const ops::depthwise_problem problem{
      .input = {1, 4, 8, 8}, .window = 3, .activation = ops::relu6{}};
  CHECK(set::plan<ops::depthwise>({f32{}, nhwc{}, ops::cpu{}}, problem)->key().backend ==
        ops::cpu{});
  CHECK(set::plan<ops::depthwise>({f32{}, nhwc{}, ops::reference{}}, problem)->key().backend ==
        ops::reference{});
  check_error(
      set::plan<ops::depthwise>({ops::f16{}, ops::nchw44{}, ops::cpu{}}, problem).error(),
      ops::errc::missing_kernel,
      "add ops::depthwise<ops::types<ops::f16, ops::f16, ops::f16>, ops::nchw44, ops::cpu>");
  // The member's relu6 must not stand in for an activation that is left out.
  CHECK_FALSE(set::plan<ops::depthwise>({f32{}, nhwc{}, ops::cpu{}}, {problem.input, 3}));
  check_error(set::plan<ops::relayout>({{ops::u8{}, f32{}}, {nhwc{}, ops::nchw{}}, ops::cpu{}},
                                       {problem.input})
                  .error(),
              ops::errc::missing_kernel,
              "add ops::relayout<ops::from_to<ops::u8, ops::f32>, ops::from_to<ops::nhwc, "
              "ops::nchw>, ops::cpu>");
}

// These forms only deduce and allocate, which is the same on every backend.
TEST_CASE("one-call forms deduce their problem") {
  using ops::reference;
  using floats = std::vector<float>;
  floats image{1, 2, 3, 4};
  const auto src = view_of(image, {1, 2, 1, 2});
  floats weights{1, 10, 100, 1000};
  floats out(4);
  const auto dst = view_of(out, src.shape());
  const auto filter = [&](const ops::filter_shape& size, ops::filter_format format = {}) {
    return ops::filter_view<f32>(weights.data(), size, format);
  };
  const floats bias{0.5F, 0.25F};

  require_success(ops::run_depthwise<reference>(src, filter({2, 1}), bias, dst));
  CHECK(out == floats{1.5F, 20.25F, 3.5F, 40.25F});
  require_success(ops::run_conv1x1<reference>(src, filter({2, 2}), {}, dst));
  CHECK(out == floats{21, 2100, 43, 4300});
  require_success(ops::run_conv1x1_backward_data<reference>(src, filter({2, 2}), dst));
  CHECK(out == floats{201, 2010, 403, 4030});
  require_success(ops::run_local<reference>(
      src, filter({2, 1, 1, 1, {1, 2}}, ops::filter_format::local), {}, dst));
  CHECK(out == floats{1, 200, 30, 4000});
  require_success(ops::run_rotate<reference>(src, dst, {.rotation = ops::rotation::half}));
  CHECK(out == floats{3, 4, 1, 2});
  require_success(ops::run_relayout<reference>(src, view_of<f32, ops::nchw>(out, src.shape())));
  CHECK(out == floats{1, 3, 2, 4});
  floats sums(2);
  require_success(ops::run_bias_backward<reference>(src, sums));
  CHECK(sums == floats{4, 6});
  require_success(ops::run_depthwise_backward_filter<reference>(src, src, filter({2, 1})));
  CHECK(weights == floats{10, 20, 100, 1000});
}

TEST_CASE("a slice is an operand without a copy") {
  std::vector<std::uint8_t> image(16);
  std::iota(image.begin(), image.end(), 0);
  const auto whole = view_of<ops::u8>(image, {1, 1, 4, 4});
  // The two halves interleave in memory, but do not overlap.
  require_success(
      turner::plan({{1, 1, 4, 2}})
          ->run(whole.slice({}, {1, 1, 4, 2}), whole.slice({0, 0, 0, 2}, {1, 1, 4, 2})));
  CHECK(image == std::vector<std::uint8_t>{0, 1, 13, 12, 4, 5, 9, 8, 8, 9, 5, 4, 12, 13, 1, 0});
  check_error(turner::plan({{1, 1, 4, 2}})
                  ->run(whole.slice({}, {1, 1, 4, 2}), whole.slice({0, 0, 0, 1}, {1, 1, 4, 2})),
              ops::errc::overlap, "dst overlaps src");
  CHECK(whole.slice({0, 0, 0, 3}, {1, 1, 4, 2}).data() == nullptr);
}

TEST_CASE("filters convert to MegDNN's formats, and matrices in those multiply") {
  // A[m, k] = 4m + k, and B picks its column 1.
  std::array<std::int8_t, 16> a{};
  std::iota(a.begin(), a.end(), 0);
  const std::array<std::int8_t, 4> b{0, 1, 0, 0};
  const auto in_format = [&](ops::filter_format format, const ops::filter_shape& size) {
    std::array<std::int8_t, 16> converted{};
    require_success(ops::convert_filter({a.data(), ops::i8{}, size},
                                        {converted.data(), ops::i8{}, size, format}, -1));
    return converted;
  };
  CHECK(in_format(ops::filter_format::oihw4i4o, {2, 3}) ==
        std::array<std::int8_t, 16>{0, 3, -1, -1, 1, 4, -1, -1, 2, 5, -1, -1, -1, -1, -1, -1});
  CHECK(in_format(ops::filter_format::oihw4o4i, {2, 3}) ==
        std::array<std::int8_t, 16>{0, 1, 2, -1, 3, 4, 5, -1, -1, -1, -1, -1, -1, -1, -1, -1});
  std::array<std::int32_t, 4> c{};
  require_success(ops::run_matmul<ops::matrix_format::mk4, ops::i8, ops::i32, ops::reference>(
      4, 4, 1, in_format(ops::filter_format::oihw4i4o, {4, 4}).data(), b.data(), c.data()));
  CHECK(c == std::array{1, 5, 9, 13});
  check_error(ops::convert_filter({a.data(), ops::i8{}, {4, 4}}, {a.data(), ops::i8{}, {4, 4}}),
              ops::errc::overlap, "dst overlaps src");
}

TEST_CASE("OpenMP's threads give the serial result") {
  const ops::shape size{4, 32, 40, 40};
  std::vector<float> image(4UL * 32 * 40 * 40);
  std::iota(image.begin(), image.end(), 0.0F);
  const std::vector<float> filter(32UL * 9, 1e-6F);
  const auto plan = blur::plan({.input = size, .padding = 1});
  const auto run_on = [&](ops::executor_ref threads) {
    std::vector<float> out(image.size());
    std::vector<std::byte> workspace(plan->plain_workspace_bytes(threads.workers()));
    require_success(plan->run(view_of(image, size), {filter.data(), plan->filter_shape()}, {},
                              view_of(out, size), {workspace, threads}));
    return out;
  };
  ops::openmp_executor three(3);
  CHECK(run_on(three) == run_on({}));
}

TEST_CASE("a message is cut to its buffer") {
  std::array<char, 12> buffer{};
  CHECK(ops::write_message({ops::errc::overflow, "{} has {}", {"tensor", -1234}}, buffer) == 16);
  CHECK(std::string(buffer.data()) == "tensor has ");
}
