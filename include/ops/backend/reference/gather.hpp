// gather as plain loops.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <ops/backend/reference/array.hpp>
#include <ops/gather.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::oracle {

template <class Index>
errc run_gather(const array_call& call) {
  const auto& spec = call.spec_as<gather_spec>();
  for (index_t i = 0; i < spec.count; ++i) {
    const std::int64_t place = read_element<Index>(call.data[2], i);
    if (place < -spec.entries || place >= spec.entries) return errc::index_out_of_range;
  }
  std::byte* to = call.data[0];
  for (index_t outer = 0; outer < spec.outer; ++outer) {
    for (index_t i = 0; i < spec.count; ++i, to += spec.entry_bytes) {
      const auto place = static_cast<index_t>(read_element<Index>(call.data[2], i));
      const index_t entry = (outer * spec.entries) + (place < 0 ? place + spec.entries : place);
      std::memcpy(to, call.data[1] + (entry * spec.entry_bytes),
                  static_cast<std::size_t>(spec.entry_bytes));
    }
  }
  return errc::ok;
}

template <class Dtype, class Index, class Schedule>
constexpr array_entry array_entry_of(target /*isa*/, gather_op<Dtype, Index> /*operator*/,
                                     Schedule /*held*/, const gather_spec& /*spec*/) {
  return {&run_gather<Index>};
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::oracle
