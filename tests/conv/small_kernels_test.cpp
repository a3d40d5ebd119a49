// The kernels that take the place of the usual ones where size matters. This file is built with
// -Os.
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <random>
#include <string_view>
#include <vector>

#include <ops/backend/cpu/conv1x1.hpp>
#include <ops/backend/cpu/depthwise.hpp>

#include "conv/agreement.hpp"
#include "conv/generate.hpp"
#include "conv/long_sums.hpp"
#include "support/check.hpp"

namespace {

using namespace testing;  // NOLINT(google-build-using-namespace)
using ops::mp_list;
using mcu = ops::cpu_with<ops::isa::mcu>;
using tflite = ops::rounded<ops::rounding::tflite>;

template <class Kernels>
subject subject_with() {
  subject on = subject_of(engine::reference);
  on.plan_conv = [](const conv_problem& p) {
    const ops::kernel_key key{p.types, p.layout, ops::cpu{}};
    return p.kind == family::depthwise
               ? Kernels::template plan<ops::depthwise>(key, p.as_depthwise())
               : Kernels::template plan<ops::conv1x1>(key, p.as_conv1x1());
  };
  return on;
}

template <class Kernels>
void check_members(int cases) {
  const subject on = subject_with<Kernels>();
  for (const ops::kernel_info& member : Kernels::contents()) {
    const bool is_depthwise = std::string_view(member.name) == "depthwise";
    const conv_problem kernel{is_depthwise ? family::depthwise : family::conv1x1, role::forward,
                              member.key.types, member.key.layout.src};
    check_property(
        cases,
        [&] {
          conv_problem problem = pick_geometry(kernel, 60000);
          if (is_depthwise && one_in(2)) {
            problem.input.h += 2;
            problem.input.w += 2;
            problem.window = 3;
            problem.dilation = 1;
            problem.stride = pick(1, 2);
          }
          require_agreement(on, pick_epilogue(problem));
        },
        kernel.describe());
    if (is_depthwise || !kernel.types.src.is_float()) continue;
    conv_problem deep = kernel;
    deep.input = {1, 2 * 20001, 1, 7};
    deep.outputs = 4;
    deep.groups = 2;
    check_property(1, [&] { require_long_sums(on, deep); });
  }
}

template <class Isa, class Layouts = mp_list<ops::nhwc, ops::nchw16c>,
          class Backend = ops::cpu_with<Isa>>
using compact_kernels =
    ops::kernel_set<ops::product<ops::depthwise, ops::f32, Layouts, Backend>,
                    ops::product<ops::depthwise, ops::f32, Layouts, Backend, ops::window<3>,
                                 mp_list<ops::stride<1>, ops::stride<2>>>,
                    ops::product<ops::conv1x1, ops::f32, Layouts, Backend>>;

void compact_kernels_agree(engine which) {
  if (which == engine::avx512) check_members<compact_kernels<ops::isa::avx512>>(40);
  if (which == engine::avx2) check_members<compact_kernels<ops::isa::avx2>>(40);
  if (which == engine::neon) check_members<compact_kernels<ops::isa::neon, ops::nchw44>>(40);
  if (which == engine::portable)
    check_members<compact_kernels<ops::isa::portable, ops::nchw44>>(40);
}

using mcu_layouts = ops::supported_layouts<ops::depthwise>;
using mcu_kernels = ops::kernel_set<ops::product<ops::depthwise, ops::qs8, mcu_layouts, mcu>,
                                    ops::product<ops::conv1x1, ops::qs8, mcu_layouts, mcu>,
                                    ops::depthwise<ops::qs8, ops::nhwc, mcu, tflite>,
                                    ops::conv1x1<ops::qs8, ops::nhwc, mcu, tflite>>;

using firmware_blur = ops::depthwise<ops::qs8, ops::nhwc, mcu, ops::window<3>, tflite>;
constexpr ops::quantization halving{.src = {1}, .dst = {2}};
static_assert(firmware_blur::plan({.input = {1, 8, 9, 9}, .quantization = halving})
                  ->output_shape() == ops::shape{1, 8, 7, 7});
static_assert(
    firmware_blur::plan({.input = {1, 8, 2, 9}, .quantization = halving}).error().code() ==
    ops::errc::invalid_problem);
static_assert(!firmware_blur::plan(
    {.input = {1, 8, 9, 9}, .activation = ops::hard_swish{}, .quantization = halving}));

}  // namespace

#ifdef __aarch64__
TEST_ON_ENGINE("compact kernels agree with the reference", compact_kernels_agree, neon)
#else
TEST_ON_ENGINE("compact kernels agree with the reference", compact_kernels_agree, avx512)
TEST_ON_ENGINE("compact kernels agree with the reference", compact_kernels_agree, avx2)
#endif
TEST_ON_ENGINE("compact kernels agree with the reference", compact_kernels_agree, portable)

TEST_CASE("microcontroller kernels agree with the reference") { check_members<mcu_kernels>(100); }

TEST_CASE("a compact kernel refuses the usual one's packed weights" *
          doctest::skip(!is_built(engine::portable))) {
  const ops::conv1x1_problem problem{.input = {1, 4, 2, 2}, .outputs = 4};
  const auto compact =
      ops::conv1x1<ops::f32, ops::nchw44, ops::cpu_with<ops::isa::portable>>::plan(problem);
  const auto usual = plan_on<ops::conv1x1>(engine::portable, ops::f32{}, ops::nchw44{}, problem);
  std::vector<std::byte> storage(usual->packed_bytes());
  std::array<float, 16> in{};
  std::array<float, 16> out{};
  const auto weights = usual->pack({in.data(), ops::f32{}, usual->filter_shape()}, storage);
  check_error(compact->run({in.data(), problem.input}, *weights, {out.data(), problem.input}),
              ops::errc::wrong_weights, "another instruction set");
}

TEST_CASE("tflite's constants from integers are those from floating point") {
  std::mt19937 random(1);  // NOLINT(cert-msc*): the same on every run
  const auto pick_float = [&](unsigned first_exponent, unsigned exponents) {
    // Short mantissas make ties.
    const std::uint32_t mantissa = random() & 0x7FFFFFU & (~0U << (random() % 2 * 19));
    return std::bit_cast<float>(
        static_cast<std::uint32_t>(((first_exponent + (random() % exponents)) << 23) | mantissa |
                                   (first_exponent == 0 ? 1 : 0)));
  };
  int wrong = 0;
  for (int i = 0; i < 200000; ++i) {
    const unsigned lowest = i % 16 == 0 ? 0 : 110;
    const float a = pick_float(lowest, 4);
    const float b = pick_float(100, 40);
    const float c = pick_float(lowest, 4);
    int shift = 0;
    auto mantissa = std::llround(std::frexp(double{a} * b / c, &shift) * 0x1p31);
    if (mantissa == 1LL << 31) {
      mantissa /= 2;
      ++shift;
    }
    if (shift < -31) mantissa = shift = 0;
    const ops::detail::tflite_multiplier found(a, b, c);
    const float bound = c * static_cast<float>(static_cast<int>(random() % 1200) - 600) / 4;
    const float code = std::fmin(std::fmax(std::round(bound / c) + 5, -128.0F), 127.0F);
    if (found.mantissa != mantissa || found.shift != shift ||
        ops::detail::tflite_code(bound, {c, 5}, ops::qs8{}) != static_cast<int>(code)) {
      ++wrong;
    }
  }
  CHECK(wrong == 0);
}
