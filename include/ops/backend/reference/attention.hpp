// attention as plain loops, in double. The scratch holds one query's weights.
#pragma once

#include <cmath>
#include <cstddef>

#include <ops/attention.hpp>
#include <ops/backend/reference/array.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::oracle {

template <class Dtype, bool HasMask>
void attend(const attention_spec& spec, std::byte* const* at, index_t query, double* weights) {
  const auto input = [&](int i, index_t row, index_t column) -> double {
    return read_element<Dtype>(at[i] + spec.steps[i].offset(row, column));
  };
  double most = -HUGE_VAL;
  for (index_t key = 0; key < spec.keys; ++key) {
    double sum = 0;
    for (index_t k = 0; k < spec.depth; ++k) sum += input(1, query, k) * input(2, key, k);
    weights[key] = (sum * spec.scale) + (HasMask ? input(4, query, key) : 0);
    most = std::fmax(most, weights[key]);
  }
  double total = 0;
  for (index_t key = 0; key < spec.keys; ++key) {
    weights[key] = std::exp(weights[key] - most);
    total += weights[key];
  }
  for (index_t c = 0; c < spec.channels; ++c) {
    double sum = 0;
    for (index_t key = 0; key < spec.keys; ++key) sum += weights[key] * input(3, key, c);
    write_element<Dtype>(spec.zeroes_nan_rows && !(total > 0) ? 0 : sum / total,
                         at[0] + spec.steps[0].offset(query, c));
  }
}

template <class Dtype, bool HasMask>
errc run_attention(const array_call& call) {
  const auto& spec = call.spec_as<attention_spec>();
  auto* const weights = reinterpret_cast<double*>(call.workers.first_scratch);
  // Without a mask there is no fifth array.
  std::byte* const data[]{call.data[0], call.data[1], call.data[2], call.data[3],
                          call.data[HasMask ? 4 : 1]};
  for_each_cell(spec.batch, data, [&](std::byte* const* at) {
    for (index_t query = 0; query < spec.queries; ++query)
      attend<Dtype, HasMask>(spec, at, query, weights);
  });
  return errc::ok;
}

template <class Dtype, bool HasMask, class Schedule>
constexpr array_entry array_entry_of(target /*isa*/, attention_op<Dtype, HasMask> /*operator*/,
                                     Schedule /*held*/, const attention_spec& spec) {
  return {&run_attention<Dtype, HasMask>, {0, (checked(spec.keys) * 8).in_whole_cache_lines()}};
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::oracle
