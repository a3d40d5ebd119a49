// batch_matmul as plain loops. Floats are summed in double.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <ops/backend/reference/array.hpp>
#include <ops/batch_matmul.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::oracle {

template <class Dtype, class Output>
errc run_batch_matmul(const array_call& call) {
  using total = std::conditional_t<is_float_dtype<Dtype>, double, std::uint32_t>;
  const auto& spec = call.spec_as<matmul_spec>();
  for_each_cell(spec.batch, call.data, [&](std::byte* const* at) {
    const auto factor = [&](int i, index_t row, index_t column) {
      return static_cast<total>(read_element<Dtype>(at[i] + spec.steps[i].offset(row, column)));
    };
    for (index_t y = 0; y < spec.rows; ++y) {
      for (index_t x = 0; x < spec.columns; ++x) {
        total sum = 0;
        for (index_t k = 0; k < spec.depth; ++k) sum += factor(1, y, k) * factor(2, k, x);
        write_element<Output>(sum, at[0] + spec.steps[0].offset(y, x));
      }
    }
  });
  return errc::ok;
}

template <class Dtype, class Schedule>
constexpr array_entry array_entry_of(target /*isa*/, batch_matmul_op<Dtype> /*operator*/,
                                     Schedule /*held*/, const matmul_spec& /*spec*/) {
  return {&run_batch_matmul<Dtype, typename batch_matmul_op<Dtype>::output>};
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::oracle
