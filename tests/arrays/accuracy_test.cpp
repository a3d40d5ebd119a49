// The functions of floats against <cmath> in double, over all their range. With
// OPKILN_SHOW_ERRORS=1 it prints the largest errors, for the table in docs/arrays.md.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <limits>
#include <numbers>
#include <random>
#include <string>
#include <vector>

#include <ops/backend/cpu/map.hpp>
#include <ops/backend/reference/map.hpp>

#include "arrays/kernel.hpp"

namespace arrays::accuracy_test {

namespace fn = ops::fn;
using ops::f32;
using limits = std::numeric_limits<float>;

template <class Function>
constexpr auto mapping = host_kernel_of<ops::map, Function, f32>;

// Where a formula cancels or underflows, an error counts in the ulp of this share of |x|, if the
// result is less than that.
constexpr double in_ulp_of_x = 1;
constexpr double in_ulp_of_least_factor = 0x1p-126;

struct unary {
  const char* name;
  kernel<ops::map_problem<1>> subject;
  double (*oracle)(double);
  double most_ulp;
  double share_of_x = 0;
};

double logistic(double x) { return 1 / (1 + std::exp(-x)); }
double ramp(double x) { return std::isnan(x) ? x : std::clamp(x + 3, 0.0, 6.0) / 6; }
double gelu_tanh(double x) {
  return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + (0.044715 * x * x * x)))) / 2;
}

constexpr unary unaries[]{
    {"exp", mapping<fn::exp<>>, std::exp, 2},
    {"expm1", mapping<fn::expm1<>>, std::expm1, 4},
    {"log", mapping<fn::log<>>, std::log, 2},
    {"log1p", mapping<fn::log1p<>>, std::log1p, 2},
    {"erf", mapping<fn::erf<>>, std::erf, 6},
    {"tanh", mapping<fn::tanh<>>, std::tanh, 4},
    {"sin", mapping<fn::sin<>>, std::sin, 1},
    {"cos", mapping<fn::cos<>>, std::cos, 1},
    {"tan", mapping<fn::tan<>>, std::tan, 3},
    {"asin", mapping<fn::asin<>>, std::asin, 4},
    {"acos", mapping<fn::acos<>>, std::acos, 4},
    {"atan", mapping<fn::atan<>>, std::atan, 4},
    {"sinh", mapping<fn::sinh<>>, std::sinh, 1},
    {"cosh", mapping<fn::cosh<>>, std::cosh, 1},
    {"asinh", mapping<fn::asinh<>>, std::asinh, 4},
    {"acosh", mapping<fn::acosh<>>, std::acosh, 4},
    {"atanh", mapping<fn::atanh<>>, std::atanh, 4},
    {"sqrt", mapping<fn::sqrt<>>, std::sqrt, 0.5},
    {"floor", mapping<fn::floor<>>, std::floor, 0},
    {"ceil", mapping<fn::ceil<>>, std::ceil, 0},
    {"round", mapping<fn::round<>>, std::nearbyint, 0},
    {"abs", mapping<fn::abs<>>, std::fabs, 0},
    {"neg", mapping<fn::neg<>>, [](double x) { return -x; }, 0},
    {"sign", mapping<fn::sign<>>,
     [](double x) { return x == 0 || std::isnan(x) ? x : std::copysign(1, x); }, 0},
    {"relu", mapping<fn::relu<>>, [](double x) { return x < 0 ? 0 : x; }, 0},
    {"cast to f16", mapping<fn::cast<ops::f16>>,
     [](double x) -> double { return static_cast<float>(ops::float16(static_cast<float>(x))); }, 0},
    {"sigmoid", mapping<fn::sigmoid<>>, logistic, 4},
    {"softplus", mapping<fn::softplus<>>,
     [](double x) { return x > 100 ? x : std::log1p(std::exp(x)); }, 4},
    {"hard_sigmoid", mapping<fn::hard_sigmoid<>>, ramp, 4},
    // As the activation of that name, it divides by 6 last, and so overflows early.
    {"hard_swish", mapping<fn::hard_swish<>>,
     [](double x) { return 6 * x > limits::max() ? HUGE_VAL : x * ramp(x); }, 4},
    {"silu", mapping<fn::silu<>>, [](double x) { return x * logistic(x); }, 4,
     in_ulp_of_least_factor},
    {"mish", mapping<fn::mish<>>, [](double x) { return x * std::tanh(std::log1p(std::exp(x))); },
     6, in_ulp_of_least_factor},
    {"gelu", mapping<fn::gelu<>>,
     [](double x) { return x * (1 + std::erf(x / std::numbers::sqrt2)) / 2; }, 4, in_ulp_of_x},
    {"gelu_tanh", mapping<fn::gelu_tanh<>>, gelu_tanh, 4, in_ulp_of_x},
};

// Infinity counts as the float after the largest, but a true infinity or NaN must be met.
double error_in_ulp(float got, double wanted, double least) {
  if (std::isnan(wanted) || std::isnan(got))
    return std::isnan(wanted) == std::isnan(got) ? 0 : HUGE_VAL;
  if (std::abs(wanted) >= 0x1p128) return got == std::copysign(HUGE_VAL, wanted) ? 0 : HUGE_VAL;
  const int exponent =
      std::ilogb(std::max({std::abs(wanted), std::isinf(least) ? 0 : least, 0x1p-126}));
  return std::ldexp(std::abs(std::clamp<double>(got, -0x1p128, 0x1p128) - wanted), 23 - exponent);
}

std::vector<float> special_values() {
  std::vector<float> all;
  // Where functions change their course, or overflow. The last two lie very near multiples of pi
  // / 2.
  for (const float size : {0.0F,
                           limits::min(),
                           0x1p-25F,
                           0.5F,
                           1.0F,
                           1.5F,
                           2.0F,
                           2.5F,
                           3.0F,
                           65520.0F,
                           88.72284F,
                           89.415985F,
                           103.97208F,
                           0x1p23F,
                           0x1p24F,
                           limits::max(),
                           limits::quiet_NaN(),
                           std::numbers::pi_v<float>,
                           0x1.f9cbe2p7F,
                           0x1.f37c8ap95F}) {
    for (const float near :
         {std::nextafter(size, 0.0F), size, std::nextafter(size, limits::infinity())})
      all.insert(all.end(), {near, -near});
  }
  return all;
}

index_t sample_count() {
  return static_cast<index_t>(20000 * std::stod(testing::setting("OPKILN_EFFORT", "1"))) + 1;
}

test_array array_of(const std::vector<float>& given) {
  return {f32{}, {std::ssize(given)}, {given.begin(), given.end()}};
}

template <class Problem, class ErrorAt>
void check_largest_error(engine which, const char* name, const kernel<Problem>& subject,
                         const Problem& problem, const inputs& given, double most_ulp,
                         const ErrorAt& error_at) {
  const ops::dims& shape = given[0]->form().shape;
  const test_array output(f32{}, shape);
  REQUIRE(subject.try_into(output, which, problem, given));
  double largest = 0;
  index_t place = 0;
  for (index_t i = 0; i < shape[0]; ++i) {
    const double error =
        error_at(static_cast<std::size_t>(i), reinterpret_cast<float*>(output.first())[i]);
    if (error > largest) place = i;
    largest = std::max(largest, error);
  }
  const auto input = [&](const test_array* each) {
    return reinterpret_cast<float*>(each->first())[place];
  };
  CHECK_MESSAGE(largest <= most_ulp, std::string(name), " of ", input(given.front()), " and ",
                input(given.back()));
  if (!testing::setting("OPKILN_SHOW_ERRORS", "").empty())
    std::printf("%s: %.2f ulp on %s\n", name, largest, testing::name_of(which));
}

// An odd stride through all bit patterns, and one as dense through the sizes from 1/16 to 16.
void unaries_are_accurate(engine which) {
  std::vector<float> x = special_values();
  const auto count = static_cast<std::uint32_t>(sample_count());
  for (std::uint32_t i = 0; i < count; ++i) {
    x.push_back(std::bit_cast<float>(i * ((0xFFFFFFFFU / count) | 1U)));
    x.push_back(
        std::bit_cast<float>((i << 31) | (0x3D800000U + (i * ((0x4000000U / count) | 1U)))));
  }
  const test_array given = array_of(x);
  for (const unary& each : unaries) {
    check_largest_error(which, each.name, each.subject, {{given.form()}}, {&given}, each.most_ulp,
                        [&](std::size_t i, float got) {
                          return error_in_ulp(got, each.oracle(x[i]),
                                              std::abs(x[i]) * each.share_of_x);
                        });
  }
}
TEST_ON_EACH_ENGINE("the functions of one float keep their bounds", unaries_are_accurate)

struct binary {
  const char* name;
  kernel<ops::map_problem<2>> subject;
  double (*oracle)(double, double);
  double most_ulp;
};

double floored_remainder(double x, double y) {
  const double rest = std::fmod(x, y);
  return rest != 0 && std::signbit(rest) != std::signbit(y) ? rest + y : rest;
}

constexpr binary binaries[]{
    {"add", mapping<fn::add<>>, [](double x, double y) { return x + y; }, 0.5},
    {"sub", mapping<fn::sub<>>, [](double x, double y) { return x - y; }, 0.5},
    {"mul", mapping<fn::mul<>>, [](double x, double y) { return x * y; }, 0.5},
    {"div", mapping<fn::div<>>, [](double x, double y) { return x / y; }, 0.5},
    {"min", mapping<fn::min<>>,
     [](double x, double y) { return std::isunordered(x, y) ? x + y : std::fmin(x, y); }, 0},
    {"max", mapping<fn::max<>>,
     [](double x, double y) { return std::isunordered(x, y) ? x + y : std::fmax(x, y); }, 0},
    {"leaky_relu", mapping<fn::leaky_relu<>>, [](double x, double y) { return x < 0 ? x * y : x; },
     0.5},
    {"fmod", mapping<fn::fmod<>>, std::fmod, 0},
    {"mod", mapping<fn::mod<>>, floored_remainder, 0.5},
    {"pow", mapping<fn::pow<>>, std::pow, 1},
};

// All pairs of special values, random bits, and exponents that leave a power finite.
void binaries_are_accurate(engine which) {
  std::vector<float> x;
  std::vector<float> y;
  const std::vector<float> special = special_values();
  for (const float each : special) {
    x.insert(x.end(), special.size(), each);
    y.insert(y.end(), special.begin(), special.end());
  }
  std::mt19937 bits(1);
  const auto any = [&] {
    const auto value = std::bit_cast<float>(static_cast<std::uint32_t>(bits()));
    return std::isnan(value) ? limits::quiet_NaN()
                             : value;  // C's pow tells a signalling one apart.
  };
  for (index_t left = sample_count(); left > 0; --left) {
    x.push_back(left % 4 == 0 ? std::uniform_real_distribution(-2.0F, 2.0F)(bits) : any());
    const float tame =
        std::uniform_real_distribution(-150.0F, 130.0F)(bits) / std::log2(std::abs(x.back()));
    y.push_back(left % 3 == 0 ? any() : left % 3 == 1 ? tame : std::round(tame));
  }
  const test_array first = array_of(x);
  const test_array second = array_of(y);
  for (const binary& each : binaries) {
    check_largest_error(which, each.name, each.subject, {{first.form(), second.form()}},
                        {&first, &second}, each.most_ulp, [&](std::size_t i, float got) {
                          return error_in_ulp(got, each.oracle(x[i], y[i]), 0);
                        });
  }
}
TEST_ON_EACH_ENGINE("the functions of two floats keep their bounds", binaries_are_accurate)

}  // namespace arrays::accuracy_test
