// The definition of `plan_on`. Include the operator's backends, then instantiate it explicitly.
#pragma once

#include <boost/mp11/algorithm.hpp>
#include <cstddef>
#include <type_traits>

#include "support/engine.hpp"

namespace testing {

// Specialised where the whole cross product is too large.
template <template <class, class, class, class...> class Operator, class Backend>
struct kernels_under_test : ops::kernel_set<ops::every<Operator, Backend>> {};

// VNNI has code of its own only where an operator multiplies integers.
template <template <class, class, class, class...> class Operator>
inline constexpr bool has_integer_products =
    boost::mp11::mp_contains<ops::supported_types<Operator>,
                             ops::types<ops::i8, ops::i8, ops::i32>>::value;

template <template <class, class, class, class...> class Operator>
ops::result<ops::any_plan<Operator>> plan_on(engine which, ops::signature types,
                                             ops::layout_pair layout,
                                             const problem_of<Operator>& problem) {
  using namespace ops::isa;  // NOLINT(google-build-using-namespace)
  using backends = ops::mp_list<
      ops::reference,
      ops::cpu_with<std::conditional_t<has_integer_products<Operator>, avx512_vnni, avx512>>,
      ops::cpu_with<avx512>, ops::cpu_with<avx2>, ops::cpu_with<portable>>;
  using planned = ops::result<ops::any_plan<Operator>>;
  return boost::mp11::mp_with_index<all_engines.size()>(
      static_cast<std::size_t>(which), [&](auto i) -> planned {
        if constexpr (is_built(all_engines[i])) {
          using backend = boost::mp11::mp_at<backends, decltype(i)>;
          return kernels_under_test<Operator, backend>::template plan<Operator>(
              {types, layout, backend{}}, problem);
        } else {
          return ops::status(ops::errc::unsupported_cpu, "this build of the tests leaves out {}",
                             {name_of(which)});
        }
      });
}

}  // namespace testing
