// The operators on arrays must compile for Cortex-M, where int32_t is long and not int.
#include <ops/ops.hpp>

namespace array_operators {

namespace ops = opkiln;
namespace fn = ops::fn;
using ops::boolean, ops::cpu, ops::f32, ops::i32, ops::i64, ops::i8;

template <class Types, class... Functions>
void map_with_each(auto... arrays) {
  (static_cast<void>(ops::map<Functions, Types, cpu>::run({}, arrays...)), ...);
}

void run_each(const float* reals, float* real, const std::int32_t* words, std::int32_t* word,
              const std::int64_t* longs, std::int64_t* index, std::int8_t* code) {
  map_with_each<f32, fn::gelu<>, fn::mish<>, fn::silu<>, fn::sign<>, fn::round<>, fn::floor<>,
                fn::expm1<>, fn::log1p<>, fn::tan<>, fn::cos<>, fn::acos<>, fn::atan<>, fn::asinh<>,
                fn::acosh<>, fn::atanh<>, fn::sinh<>>(reals, real);
  map_with_each<f32, fn::pow<>, fn::mod<>>(reals, reals, real);
  map_with_each<i32, fn::sign<>, fn::abs<>, fn::cast<i8>, fn::cast<boolean>>(words, word);
  map_with_each<i32, fn::rounding_shift<>, fn::doubled_high_mul<>, fn::div<>, fn::mod<>, fn::pow<>,
                fn::shift_left<>, fn::shift_right<>>(words, words, word);
  map_with_each<i64, fn::mod<>, fn::pow<>, fn::shift_right<>>(longs, longs, index);
  map_with_each<i8(f32, i32), fn::code<i8>>(reals, words, code);
  (void)ops::reduce<ops::reduction::sum, fn::sign<>, i32, cpu>::run({}, words, word);
  (void)ops::reduce<ops::reduction::first_max, ops::arg<0>, i64(f32), cpu>::run({}, reals, index);
}

}  // namespace array_operators
