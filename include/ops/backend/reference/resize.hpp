// resize as plain loops. It blends in float, across and then down, which decides how integers
// round.
#pragma once

#include <ops/backend/reference/array.hpp>
#include <ops/resize.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::oracle {

template <class ValueAt>
float sampled(const resized_axis& axis, index_t i, bool is_linear, const ValueAt& value_at) {
  const auto [first, weight] = axis.source_of(i);
  if (!is_linear || weight == 0) return value_at(first);
  return rounded_product(value_at(first), 1 - weight) +
         rounded_product(value_at(first + 1), weight);
}

template <class Dtype>
errc run_resize(const array_call& call) {
  const auto& spec = call.spec_as<resize_spec>();
  const auto place_of = [&](const shape& at, size2 size) {
    return (((((at.n * size.h) + at.h) * size.w) + at.w) * spec.channels) + at.c;
  };
  const size2 from{spec.down.inputs, spec.across.inputs};
  const size2 to{spec.down.outputs, spec.across.outputs};
  for_each_element({spec.images, spec.channels, to.h, to.w}, [&](const shape& at) {
    const float value = sampled(spec.down, at.h, spec.is_linear, [&](index_t y) {
      return sampled(spec.across, at.w, spec.is_linear, [&](index_t x) {
        return static_cast<float>(
            read_element<Dtype>(call.data[1], place_of({at.n, at.c, y, x}, from)));
      });
    });
    write_element<Dtype>(is_float_dtype<Dtype> ? value : round_half_even(value), call.data[0],
                         place_of(at, to));
  });
  return errc::ok;
}

template <class Dtype, class Schedule>
constexpr array_entry array_entry_of(target /*isa*/, resize_op<Dtype> /*operator*/,
                                     Schedule /*held*/, const resize_spec& /*spec*/) {
  return {&run_resize<Dtype>};
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::oracle
