// map as a plain loop, which calls the function on scalars.
#pragma once

#include <cstddef>
#include <utility>

#include <ops/backend/reference/array.hpp>
#include <ops/map.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::oracle {

template <class Function, class Output, class... Inputs, std::size_t... Number>
void map_cell(std::byte* const* at, std::index_sequence<Number...> /*inputs*/) {
  write_element<Output>(as_result<Output>(Function::apply(read_element<Inputs>(at[Number + 1])...)),
                        at[0]);
}

template <class Function, class Output, class... Inputs>
errc run_map(const array_call& call) {
  for_each_cell(call.spec_as<map_spec<sizeof...(Inputs)>>().walk, call.data,
                [](std::byte* const* at) {
                  map_cell<Function, Output, Inputs...>(at, std::index_sequence_for<Inputs...>{});
                });
  return errc::ok;
}

template <class Function, class Output, class... Inputs, class Schedule, class Spec>
constexpr array_entry array_entry_of(target /*isa*/,
                                     map_op<Function, Output(Inputs...)> /*operator*/,
                                     Schedule /*held*/, const Spec& /*spec*/) {
  return {&run_map<Function, Output, Inputs...>};
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::oracle
