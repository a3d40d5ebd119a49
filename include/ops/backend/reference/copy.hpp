// copy as a plain loop.
#pragma once

#include <cstddef>
#include <cstring>

#include <ops/backend/reference/array.hpp>
#include <ops/copy.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::oracle {

inline errc run_copy(const array_call& call) {
  const auto& spec = call.spec_as<map_spec<1>>();
  for_each_cell(spec.walk, call.data, [&](std::byte* const* at) {
    std::memcpy(at[0], at[1], static_cast<std::size_t>(spec.arrays[0].element_bytes));
  });
  return errc::ok;
}

template <class Dtype, class Schedule>
constexpr array_entry array_entry_of(target /*isa*/, copy_op<Dtype> /*operator*/, Schedule /*held*/,
                                     const map_spec<1>& /*spec*/) {
  return {&run_copy};
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::oracle
