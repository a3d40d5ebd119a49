// The definition of `plan_on`. Include the operator's backends, then instantiate it explicitly.
#pragma once

#include "support/engine.hpp"

namespace testing {

// Specialised where the whole cross product is too large.
template <template <class, class, class, class...> class Operator, class Backend>
struct kernels_under_test : ops::kernel_set<ops::every<Operator, Backend>> {};

template <template <class, class, class, class...> class Operator, class Backend>
ops::result<ops::any_plan<Operator>> plan_with(ops::signature types, ops::layout_pair layout,
                                               const problem_of<Operator>& problem) {
  return kernels_under_test<Operator, Backend>::template plan<Operator>({types, layout, Backend{}},
                                                                        problem);
}

template <template <class, class, class, class...> class Operator>
ops::result<ops::any_plan<Operator>> plan_on(engine which, ops::signature types,
                                             ops::layout_pair layout,
                                             const problem_of<Operator>& problem) {
  switch (which) {
    case engine::avx512_vnni:
      return plan_with<Operator, ops::cpu_with<ops::isa::avx512_vnni>>(types, layout, problem);
    case engine::avx512:
      return plan_with<Operator, ops::cpu_with<ops::isa::avx512>>(types, layout, problem);
    case engine::avx2:
      return plan_with<Operator, ops::cpu_with<ops::isa::avx2>>(types, layout, problem);
    case engine::portable:
      return plan_with<Operator, ops::cpu_with<ops::isa::portable>>(types, layout, problem);
    case engine::reference:
      break;
  }
  return plan_with<Operator, ops::reference>(types, layout, problem);
}

}  // namespace testing
