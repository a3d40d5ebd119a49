// The normalisations as plain loops, in double.
#pragma once

#include <cmath>

#include <ops/backend/reference/array.hpp>
#include <ops/normalization.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::oracle {

template <class Dtype>
errc run_normalization(const array_call& call) {
  const auto& spec = call.spec_as<normalization_spec>();
  const index_t length = spec.channels * spec.pixels;
  const auto count = static_cast<double>(length);
  for (index_t row = 0; row < spec.rows; ++row) {
    const auto input = [&](index_t i) -> double {
      return read_element<Dtype>(call.data[1], (row * length) + i);
    };
    double mean = 0;
    for (index_t i = 0; i < length && !spec.keeps_mean; ++i) mean += input(i);
    mean /= count;
    double squares = 0;
    for (index_t i = 0; i < length; ++i) squares += (input(i) - mean) * (input(i) - mean);
    const double spread = std::sqrt((squares / count) + spec.epsilon);
    for (index_t i = 0; i < length; ++i) {
      const index_t channel = (row % spec.groups * spec.channels) + (i / spec.pixels);
      const double scaled = (input(i) - mean) / spread * read_element<Dtype>(call.data[2], channel);
      write_element<Dtype>(scaled + read_element<Dtype>(call.data[3], channel), call.data[0],
                           (row * length) + i);
    }
  }
  return errc::ok;
}

template <class Problem, class Dtype, class Schedule>
constexpr array_entry array_entry_of(target /*isa*/, normalization_op<Problem, Dtype> /*operator*/,
                                     Schedule /*held*/, const normalization_spec& /*spec*/) {
  return {&run_normalization<Dtype>};
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::oracle
