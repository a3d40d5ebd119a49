// The definition of `plan_on`. Include the operator's backends, then instantiate it explicitly.
#pragma once

#include <boost/mp11/algorithm.hpp>
#include <cstddef>
#include <type_traits>

#include <ops/bias.hpp>
#include <ops/conv1x1.hpp>
#include <ops/conv2d.hpp>
#include <ops/conv_transpose.hpp>
#include <ops/depthwise.hpp>
#include <ops/fully_connected.hpp>
#include <ops/local.hpp>
#include <ops/rotate.hpp>

#include "simt/backend.hpp"
#include "support/engine.hpp"

namespace testing {

// Specialised where the whole cross product is too large.
template <template <class, class, class, class...> class Operator, class Backend>
struct kernels_under_test : ops::kernel_set<ops::every<Operator, Backend>> {};

// VNNI and the dot product have code of their own only where an operator multiplies integers.
template <template <class, class, class, class...> class Operator>
inline constexpr bool has_integer_products =
    boost::mp11::mp_contains<ops::supported_types<Operator>,
                             ops::types<ops::i8, ops::i8, ops::i32>>::value;

template <template <class, class, class, class...> class Operator>
inline constexpr bool can_use_library = boost::mp11::mp_contains<
    ops::mp_list<ops::detail::conv1x1_op, ops::detail::conv1x1_backward_data_op,
                 ops::detail::conv1x1_backward_filter_op, ops::detail::local_op,
                 ops::detail::fully_connected_op, ops::detail::conv2d_op,
                 ops::detail::conv_transpose_op>,
    typename ops::detail::operator_of<Operator>::type>::value;

// Calls `visit(backend)`, or `otherwise()` for an engine that is not built. Devices come from the
// shims in tests/device/.
template <template <class, class, class, class...> class Operator, class Visit, class Otherwise>
auto on_backend_of(engine which, const Visit& visit, const Otherwise& otherwise) {
  using namespace ops::isa;  // NOLINT(google-build-using-namespace)
  using backends = ops::mp_list<
      ops::reference,
      ops::cpu_with<std::conditional_t<has_integer_products<Operator>, avx512_vnni, avx512>>,
      ops::cpu_with<avx512>,
      ops::cpu_with<std::conditional_t<has_integer_products<Operator>, avx_vnni, avx2>>,
      ops::cpu_with<avx2>,
      ops::cpu_with<std::conditional_t<has_integer_products<Operator>, neon_dot, neon>>,
      ops::cpu_with<neon>, ops::cpu_with<portable>, simt::backend, simt::backend, simt::backend,
      simt::backend,
      std::conditional_t<can_use_library<Operator>, simt::backend_with<ops::cublas>, simt::backend>,
      ops::cuda,
      std::conditional_t<can_use_library<Operator>, ops::cuda_with<ops::cublas>, ops::cuda>,
      ops::hip>;
  return boost::mp11::mp_with_index<engine_names.size()>(
      static_cast<std::size_t>(which), [&](auto i) {
        using backend = boost::mp11::mp_at<backends, decltype(i)>;
        if constexpr (is_built(engine{decltype(i)::value})) {
          return visit(backend{});
        } else {
          return otherwise();
        }
      });
}

template <template <class, class, class, class...> class Operator>
ops::result<ops::any_plan<Operator>> plan_on(engine which, ops::signature types,
                                             ops::layout_pair layout,
                                             const problem_of<Operator>& problem) {
  return on_backend_of<Operator>(
      which,
      [&]<class Backend>(Backend backend) {
        return kernels_under_test<Operator, Backend>::template plan<Operator>(
            {types, layout, backend}, problem);
      },
      [&]() -> ops::result<ops::any_plan<Operator>> {
        return ops::status(ops::errc::unsupported_cpu, "this build of the tests leaves out {}",
                           {name_of(which)});
      });
}

template <template <class, class, class, class...> class Operator>
bool prepare_on(engine which, typename ops::detail::operator_of<Operator>::type::spec& spec) {
  return on_backend_of<Operator>(
      which,
      [&]<class Backend>(Backend /*backend*/) {
        using operation = typename ops::detail::operator_of<Operator>::type;
        using kernels = typename kernels_under_test<Operator, Backend>::list;
        for (const auto& entry : ops::detail::entries_of<operation, kernels>) {
          if (ops::status error; *entry.key == spec.key) return entry.prepare(spec, error);
        }
        return false;
      },
      [] { return false; });
}

}  // namespace testing
