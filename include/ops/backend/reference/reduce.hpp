// reduce as plain loops. Floats are combined in double.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <ops/backend/reference/array.hpp>
#include <ops/reduce.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::oracle {

// True if `x` replaces the extreme of the elements before it.
template <reduction Kind, class Term>
bool replaces(Term x, Term extreme) {
  const bool is_nan = fn::is_nan<>::of(x);
  if (fn::is_nan<>::of(extreme)) return is_nan && prefers_last(Kind);
  if (x == extreme) return prefers_last(Kind);
  return is_nan || (seeks_largest(Kind) ? x > extreme : x < extreme);
}

template <reduction Kind, class Function, class Input>
auto fold(const array_walk<1>& walk, std::byte* first) {
  using computed = std::remove_cvref_t<decltype(Function::apply(lane_element<Input>{}))>;
  using term = std::conditional_t<std::is_same_v<computed, bool>, std::int32_t, computed>;
  using total = std::conditional_t<std::is_same_v<term, float>, double, term>;
  total folded = 0;
  index_t count = 0;
  [[maybe_unused]] index_t place = 0;
  for_each_cell(walk, &first, [&](std::byte* const* at) {
    const auto x = static_cast<total>(Function::apply(read_element<Input>(at[0])));
    if constexpr (Kind == reduction::sum || Kind == reduction::mean) {
      folded = fn::add<>::of(folded, x);
    } else if constexpr (Kind == reduction::product) {
      folded = count == 0 ? x : fn::mul<>::of(folded, x);
    } else if (count == 0 || replaces<Kind>(x, folded)) {
      folded = x;
      place = count;
    }
    ++count;
  });
  if constexpr (gives_index(Kind)) {
    return static_cast<std::int32_t>(place);
  } else {
    return static_cast<term>(Kind == reduction::mean ? folded / static_cast<total>(count) : folded);
  }
}

template <reduction Kind, class Function, class Output, class Input>
errc run_reduce(const array_call& call) {
  const auto& spec = call.spec_as<reduce_spec>();
  for_each_cell(spec.kept, call.data, [&](std::byte* const* at) {
    write_element<Output>(as_result<Output>(fold<Kind, Function, Input>(spec.reduced, at[1])),
                          at[0]);
  });
  return errc::ok;
}

template <reduction Kind, class Function, class Output, class Input, class Schedule>
constexpr array_entry array_entry_of(target /*isa*/,
                                     reduce_op<Kind, Function, Output(Input)> /*operator*/,
                                     Schedule /*held*/, const reduce_spec& /*spec*/) {
  return {&run_reduce<Kind, Function, Output, Input>};
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::oracle
