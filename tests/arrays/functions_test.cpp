// The functions whose results are exact: those of integers and truth values, and conversions.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <random>
#include <string>

#include <ops/backend/cpu/map.hpp>
#include <ops/backend/reference/map.hpp>

#include "arrays/kernel.hpp"

namespace arrays::functions_test {

namespace fn = ops::fn;
using ops::arg, ops::boolean, ops::f32, ops::i16, ops::i32, ops::i64, ops::i8, ops::u8;
using whole = std::int64_t;
using bits = std::uint64_t;

// The oracle's result keeps the low bits that the output's dtype has.
struct function {
  const char* name;
  kernel<ops::map_problem<2>> subject;
  whole (*oracle)(exact, exact);
  exact least_y = -inf;
  exact most_y = inf;
};

template <class Function, class Output, class X = Output, class Y = X>
constexpr auto mapping = host_kernel_of<ops::map, Function, Output(X, Y)>;

whole quotient(exact x, exact y) {
  return y == 0 ? 0 : y == -1 ? whole(0 - bits(whole(x))) : whole(x) / whole(y);
}
whole remainder(exact x, exact y) { return y == 0 ? 0 : whole(std::fmod(x, y)); }
whole floored_remainder(exact x, exact y) {
  const exact rest = remainder(x, y);
  return whole(rest * y < 0 ? rest + y : rest);
}
whole power(exact x, exact y) {
  if (y < 0 && std::abs(x) != 1) return 0;
  bits product = 1;
  for (int i = 0; i < std::abs(y); ++i) product *= bits(whole(x));
  return whole(product);
}
whole shifted_left(exact x, exact y) { return y < 0 || y > 63 ? 0 : whole(x) << whole(y); }
whole shifted_right(exact x, exact y) { return whole(x) >> (y < 0 || y > 63 ? 63 : whole(y)); }
template <class Integer>
whole truncated(exact x, exact /*y*/) {
  using limits = std::numeric_limits<Integer>;
  return std::isnan(x) ? 0 : whole(std::clamp<exact>(x, limits::min(), limits::max()));
}
template <int Lowest>
whole coded(exact x, exact zero) {
  return std::isnan(x) ? Lowest
                       : whole(std::clamp<exact>(std::nearbyint(x) + zero, Lowest, Lowest + 255));
}

// clang-format off
constexpr function functions[]{
    {"add", mapping<fn::add<>, i64>, [](exact x, exact y) { return whole(bits(whole(x)) + bits(whole(y))); }},
    {"sub", mapping<fn::sub<>, u8>, [](exact x, exact y) { return whole(x - y); }},
    {"mul", mapping<fn::mul<>, i32>, [](exact x, exact y) { return whole(x * y); }},
    {"div", mapping<fn::div<>, i32>, quotient},
    {"div", mapping<fn::div<>, i64>, quotient},
    {"fmod", mapping<fn::fmod<>, i64>, remainder},
    {"mod", mapping<fn::mod<>, i32>, floored_remainder},
    {"pow", mapping<fn::pow<>, i64>, power, -5, 70},
    {"neg", mapping<fn::neg<>, i32>, [](exact x, exact) { return whole(-x); }},
    {"abs", mapping<fn::abs<>, i32>, [](exact x, exact) { return whole(std::abs(x)); }},
    {"sign", mapping<fn::sign<>, i64>, [](exact x, exact) { return whole(std::clamp(x, -1.0L, 1.0L)); }},
    {"relu", mapping<fn::relu<>, i8>, [](exact x, exact) { return whole(std::max(x, 0.0L)); }},
    {"min", mapping<fn::min<>, i64>, [](exact x, exact y) { return whole(std::min(x, y)); }},
    {"max", mapping<fn::max<>, i16>, [](exact x, exact y) { return whole(std::max(x, y)); }},
    {"clamp", mapping<fn::clamp<arg<0>, arg<1>, ops::integer<9>>, i32>, [](exact x, exact y) { return whole(std::min(std::max(x, y), 9.0L)); }},
    {"equal", mapping<fn::equal<>, boolean, i64>, [](exact x, exact y) { return whole(x == y); }},
    {"less", mapping<fn::less<>, boolean, i8, u8>, [](exact x, exact y) { return whole(x < y); }},
    {"less_equal", mapping<fn::less_equal<>, boolean, f32>, [](exact x, exact y) { return whole(x <= y); }},
    {"is_nan", mapping<fn::is_nan<>, i32, f32>, [](exact x, exact) { return whole(std::isnan(x)); }},
    {"bit_and", mapping<fn::bit_and<>, i64>, [](exact x, exact y) { return whole(x) & whole(y); }},
    {"bit_or", mapping<fn::bit_or<fn::bit_not<>>, boolean>, [](exact x, exact y) { return whole(x == 0 || y != 0); }},
    {"bit_xor", mapping<fn::bit_xor<fn::bit_not<>>, u8>, [](exact x, exact y) { return ~whole(x) ^ whole(y); }},
    {"shift_left", mapping<fn::shift_left<>, i32>, shifted_left},
    {"shift_right", mapping<fn::shift_right<>, i64>, shifted_right},
    {"cast to i32", mapping<fn::cast<i32>, i64, f32>, truncated<std::int32_t>},
    {"cast to i64", mapping<fn::cast<i64>, i64, f32>, truncated<whole>},
    {"cast to i8", mapping<fn::cast<i8>, i32, i64>, [](exact x, exact) { return whole(((whole(x) & 255) ^ 128) - 128); }},
    {"cast to f32", mapping<fn::equal<fn::cast<i64, fn::cast<f32>>, arg<1>>, boolean, i64>, [](exact x, exact y) { return whole(truncated<whole>(static_cast<float>(x), 0) == y); }},
    {"cast to boolean", mapping<fn::cast<boolean>, i64, f32>, [](exact x, exact) { return whole(x != 0); }},
    {"code", mapping<fn::code<i8>, i8, f32, i8>, coded<-128>},
    {"code", mapping<fn::code<u8>, u8, f32, u8>, coded<0>},
    {"doubled_high_mul", mapping<fn::doubled_high_mul<>, i32>, [](exact x, exact y) { return whole(std::floor(((x * y) + 0x1p30L) / 0x1p31L)); }, 0},
    {"rounding_shift", mapping<fn::rounding_shift<>, i32>, [](exact x, exact y) { return whole(std::round(std::ldexp(x, -int(y)))); }, 0, 31},
};
// clang-format on

// The ends of each range, small values, and random ones of every size, as the dtype holds them.
values samples_of(ops::dtype type, exact least, exact most) {
  values all{0,  1,  -1,  2,    -2,          3,        7,       -7,          31,      32,
             63, 64, 127, -128, 0x1p31L - 1, -0x1p31L, 0x1p32L, 0x1p63L - 1, -0x1p63L};
  if (type.is_float())
    all.insert(all.end(),
               {0.5, -0.5, 1.5, 2.5, -2.5, 126.5, 0x1p31L - 128, 1e30L, inf, -inf, no_number});
  std::mt19937_64 random(1);
  for (int i = 0; i < 64; i += 2)
    all.push_back(exact(whole(random()) >> i) / (type.is_float() ? 8 : 1));
  all = test_array(type, {std::ssize(all)}, all).read();
  std::erase_if(all, [&](exact each) { return each < least || each > most; });
  return all;
}

void functions_are_exact(engine which) {
  for (const function& each : functions) {
    INFO(std::string(each.name));
    const values x = samples_of(each.subject.input[0], -inf, inf);
    const values y = samples_of(each.subject.input[1], each.least_y, each.most_y);
    values wanted;
    for (const exact second : y) {
      for (const exact first : x) wanted.push_back(each.oracle(first, second));
    }
    const test_array row(each.subject.input[0], {std::ssize(x)}, x);
    const test_array column(each.subject.input[1], {std::ssize(y), 1}, y);
    const ops::dims shape{std::ssize(y), std::ssize(x)};
    CHECK_NOTHROW(require_close(
        each.subject.run(which, {{row.form(), column.form()}}, {&row, &column}, shape),
        test_array(each.subject.output, shape, wanted).read()));
  }
}
TEST_ON_EACH_ENGINE("the functions of integers, and the conversions, are exact",
                    functions_are_exact)

}  // namespace arrays::functions_test
