// Kinds of fault that convolution kernels are prone to, each with its right values worked out by
// hand. Every case runs in every layout, in guarded memory that starts out as poison.
#include <array>
#include <cmath>
#include <cstddef>
#include <functional>
#include <limits>
#include <string>

#include "conv/worked_case.hpp"
#include "support/check.hpp"

namespace {

using namespace testing;  // NOLINT(google-build-using-namespace)
using ops::shape;

constexpr ops::signature sums{ops::i8{}, ops::i8{}, ops::i32{}};
constexpr ops::signature codes{ops::qs8{}, ops::qs8{}, ops::qs8{}};
constexpr ops::quantization unit_scales{.src = {1}, .filter = {1}, .dst = {1}};

template <class... Values>
double item(index_t i, Values... values) {
  return std::array{static_cast<double>(values)...}.at(static_cast<std::size_t>(i));
}

// The taps of a 3x3 window with a padding of 1 that read the image.
double taps_inside(const shape& at, const shape& size) {
  const auto along = [](index_t i, index_t extent) {
    return 3 - (i == 0 ? 1 : 0) - (i == extent - 1 ? 1 : 0);
  };
  return along(at.h, size.h) * along(at.w, size.w);
}

void geometry(engine which) {
  INFO("an image narrower than the padding");
  worked_case{{.types = codes,
               .input = {1, 72, 7, 1},
               .window = 5,
               .stride = 2,
               .padding = 2,
               .quantization = unit_scales}}
      .gives(which, {1, 72, 4, 1}, [](const shape& at) { return item(at.h, 3, 5, 5, 3); });

  INFO("stride and dilation together");
  worked_case{.problem = {.input = {1, 72, 136, 136}, .window = 3, .stride = 2, .dilation = 3},
              .input = [](const shape& at) { return at.h; }}
      .gives(which, {1, 72, 65, 65}, [](const shape& at) { return (18 * at.h) + 27; });

  INFO("a fast path that forgets dilation");
  for (const ops::signature& types : {conv_problem{}.types, sums}) {
    worked_case{.problem = {.types = types,
                            .input = {1, 4, 5, 5},
                            .window = 3,
                            .padding = 2,
                            .dilation = 2},
                .bias = 1}
        .gives(which, {1, 4, 5, 5}, [](const shape& at) {
          return (item(at.h, 2, 2, 3, 2, 2) * item(at.w, 2, 2, 3, 2, 2)) + 1;
        });
  }
}

void conv1x1_is_no_plain_product(engine which) {
  worked_case counting{.problem = {.kind = family::conv1x1, .input = {1, 1, 3, 3}, .stride = 2},
                       .input = [](const shape& at) { return (3 * at.h) + at.w + 1; },
                       .weight = [](const tap&) { return 2; },
                       .bias = 1};
  counting.gives(which, {1, 1, 2, 2},
                 [](const shape& at) { return item((2 * at.h) + at.w, 3, 7, 15, 19); });
  counting.problem.stride = 1;
  counting.problem.padding = 1;
  counting.gives(which, {1, 1, 5, 5}, [](const shape& at) {
    return at.h % 4 == 0 || at.w % 4 == 0 ? 1 : (6 * at.h) + (2 * at.w) - 5;
  });
}

void integer_arithmetic(engine which) {
  INFO("a 16-bit intermediate would saturate");
  for (const ops::dtype src : std::array<ops::dtype, 2>{ops::qa8{}, ops::qs8{}}) {
    worked_case wide{.problem = {.kind = family::conv1x1,
                                 .types = {src, ops::qs8{}, ops::qs32{}},
                                 .input = {1, 2, 1, 9},
                                 .quantization = {.src = {1, src.lowest()}, .filter = {1}}},
                     .input = [&](const shape&) { return src.highest(); },
                     .weight = [](const tap&) { return 127; }};
    wide.gives(which, 64770);
    wide.problem.types.dst = src;
    wide.problem.quantization.dst = {1024};
    wide.gives(which, 63);
  }

  for (const family kind : {family::depthwise, family::conv1x1}) {
    const auto requantizes = [&](double sum, const ops::quantization& scales, double code) {
      INFO("the sum ", sum);
      worked_case{.problem = {.kind = kind,
                              .types = codes,
                              .input = {1, 1, 4, 9},
                              .window = kind == family::depthwise ? 3 : 1,
                              .quantization = scales},
                  .input = [](const shape&) { return 0; },
                  .bias = sum}
          .gives(which, code);
    };
    for (const ops::rounding policy : {ops::rounding::nearest_even, ops::rounding::megdnn}) {
      // 11.499, which two roundings would make 12.
      requantizes(7984, {{1}, {1583594044.0F * 0x1p-40F}, {1}, {}, 0, policy}, 11);
      const ops::quantization above_one{{0.052F}, {2.39F}, {0.112F}, {}, 0, policy};
      requantizes(10, above_one, 11);
      requantizes(100, above_one, 111);
      requantizes(200, above_one, 127);
      requantizes(2e9, above_one, 127);
      requantizes(-2e9, above_one, -128);
      requantizes(5, {{1}, {1}, {2}, {}, 0, policy}, policy == ops::rounding::megdnn ? 3 : 2);
      requantizes(-5, {{1}, {1}, {2}, {}, 0, policy}, policy == ops::rounding::megdnn ? -3 : -2);
    }
    const auto tflite = [](float filter_scale, float dst_scale) {
      return ops::quantization{{1}, {filter_scale}, {dst_scale}, {}, 0, ops::rounding::tflite};
    };
    requantizes(7984, tflite(1583594044.0F * 0x1p-40F, 1), 12);
    // The product rounds ties upward, and the shift away from zero.
    requantizes(5, tflite(1, 2), 3);
    requantizes(-5, tflite(1, 2), -2);
    requantizes(-10, tflite(1, 4), -3);
    requantizes(20, tflite(3, 1), 60);
    requantizes(2e9, tflite(1, 3), 127);
    requantizes(-2e9, tflite(1e-12F, 1), 0);
  }

  INFO("padding is real zero");
  worked_case{.problem = {.types = codes,
                          .input = {1, 4, 3, 3},
                          .window = 3,
                          .padding = 1,
                          .quantization = {{1, -128}, {1}, {1}}},
              .input = [](const shape&) { return -127; }}
      .gives(which, {1, 4, 3, 3}, [](const shape& at) { return taps_inside(at, {1, 4, 3, 3}); });
}

void activations_keep_nan(engine which) {
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  constexpr shape size{1, 5, 7, 7};
  for (const ops::activation& f : {ops::relu::value, ops::relu6::value}) {
    for (const shape& spoilt : {shape{0, 2, 3, 3}, shape{0, 4, 3, 6}}) {
      worked_case{.problem = {.input = size, .window = 3, .padding = 1, .activation = f},
                  .input = [&](const shape& at) { return at == spoilt ? nan : 1; }}
          .gives(which, size, [&](const shape& at) {
            const bool near = at.c == spoilt.c && std::abs(at.h - spoilt.h) <= 1 &&
                              std::abs(at.w - spoilt.w) <= 1;
            return near ? nan : std::fmin(taps_inside(at, size), f.high);
          });
    }
  }
}

void memory_edges(engine which) {
  INFO("a load past the last row");
  for (const auto& [types, channels] :
       {std::pair{conv_problem{}.types, 256}, std::pair{sums, 1}, std::pair{sums, 9}}) {
    const shape size{1, channels, 6, 4};
    worked_case{{.types = types, .input = size, .window = 3, .padding = 1}}.gives(
        which, size, [&](const shape& at) { return taps_inside(at, size); });
  }
  INFO("a row pitch");
  worked_case{.problem = {.input = {1, 1, 4, 5}, .window = {1, 3}, .padding = {0, 1}},
              .where = {.gaps = {.row = 3}}}
      .gives(which, {1, 1, 4, 5}, [](const shape& at) { return item(at.w, 2, 3, 3, 3, 2); });
}

void large_extents(engine which) {
  INFO("more than 65535 channels or images");
  for (const shape& size : {shape{1, 65536, 1, 4}, shape{65536, 1, 1, 4}}) {
    worked_case{.problem = {.input = size, .window = {1, 2}},
                .input = [](const shape& at) { return at.n + at.c; }}
        .gives(which, {size.n, size.c, 1, 3}, [](const shape& at) { return 2 * (at.n + at.c); });
  }
  INFO("a local layer on a large image and odd batches");
  for (const index_t batch : {1, 9, 33}) {
    const shape size{batch, 3, 100, 100};
    worked_case{
        .problem = {.kind = family::local, .input = size, .outputs = 3, .window = 3, .padding = 1},
        .weight = [](const tap& at) { return at.position.h + 1; },
        .only_layout = batch == 1 ? std::nullopt : std::optional<ops::layout>(ops::nchw{})}
        .gives(which, size, [&](const shape& at) {
          return static_cast<double>(at.h + 1) * 3 * taps_inside(at, size);
        });
  }
}

// Where MegDNN's own code departs from its definitions.
void megdnn_quirks(engine which) {
  INFO("a plain forward pass of qs8 requantizes, and does not keep the low bits");
  worked_case{.problem = {.types = codes,
                          .input = {1, 1, 3, 3},
                          .window = 3,
                          .quantization = {{1}, {1}, {16}}},
              .input = [](const shape&) { return 100; }}
      .gives(which, 56);

  for (const family kind : {family::depthwise, family::conv1x1}) {
    const conv_problem single{.kind = kind, .input = {1, 1, 2, 5}};
    const auto with = [&](const ops::signature& types, const ops::activation& f) {
      conv_problem problem = single;
      problem.types = types;
      problem.activation = f;
      return problem;
    };
    INFO("the residual is added, and before the activation");
    worked_case{.problem = with(single.types, ops::relu{}), .bias = -3, .residual = 5}.gives(which,
                                                                                             3);
    INFO("integers add their residual as integers, above 2^24 too");
    worked_case{.problem = with(sums, {}), .residual = 16777216}.gives(which, 16777217);
    INFO("16-bit sums wrap, and relu sees the wrapped value");
    const ops::signature shorts{ops::i8{}, ops::i8{}, ops::i16{}};
    worked_case{.problem = with(shorts, {}), .bias = 32767}.gives(which, -32768);
    worked_case{.problem = with(shorts, ops::relu{}), .bias = 32767}.gives(which, 0);
    INFO("halves round once, at the end, and ties to even");
    const ops::signature halves{ops::f16{}, ops::f16{}, ops::f16{}};
    worked_case{.problem = with(halves, {}), .bias = 2048}.gives(which, 2048);
    worked_case{.problem = with(halves, {}), .bias = 2048, .residual = 1}.gives(which, 2050);
    INFO("halves have the whole epilogue");
    worked_case{.problem = with(halves, ops::sigmoid{}), .bias = -1}.gives(which, 0.5);
    worked_case{.problem = with(halves, ops::silu{}), .bias = 99}.gives(which, 100);
    worked_case{.problem = with(halves, ops::hard_swish{}), .bias = -2.5}.gives(which, -0.375);
  }

  INFO("the local layer sums halves in f32");
  worked_case{{.kind = family::local,
               .types = {ops::f16{}, ops::f16{}, ops::f16{}},
               .input = {1, 300, 3, 3},
               .window = 3}}
      .gives(which, 2700);
}

}  // namespace

TEST_EVERYWHERE("hard geometry", geometry)
TEST_EVERYWHERE("conv1x1 has stride and padding", conv1x1_is_no_plain_product)
TEST_EVERYWHERE("hard integer arithmetic", integer_arithmetic)
TEST_EVERYWHERE("activations keep NaN", activations_keep_nan)
TEST_EVERYWHERE("the edges of memory", memory_edges)
TEST_EVERYWHERE("large extents", large_extents)
TEST_EVERYWHERE("MegDNN's quirks are corrected", megdnn_quirks)
