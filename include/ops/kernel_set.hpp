// A build is a type list: which kernels exist, sets of them, and run-time dispatch over one set.
#pragma once

#include <array>
#include <boost/mp11/algorithm.hpp>
#include <boost/mp11/list.hpp>
#include <cstddef>
#include <type_traits>

#include <ops/detail/core/dispatch.hpp>
#include <ops/detail/core/kernel.hpp>
#include <ops/kernel_key.hpp>

namespace opkiln {

/// Whether `Operator<Types, Layout, Backend>` exists.
template <template <class, class, class, class...> class Operator, class Types, class Layout,
          class Backend>
inline constexpr bool supports =
    detail::is_supported<typename detail::operator_of<Operator>::type, Types, Layout, Backend>;

/// The list of every `types<>` that an operator takes.
template <template <class, class, class, class...> class Operator>
using supported_types = typename detail::operator_of<Operator>::type::signatures;

/// The list of every `from_to<>` of layouts that an operator takes.
template <template <class, class, class, class...> class Operator>
using supported_layouts = typename detail::operator_of<Operator>::type::layouts;

/// The list of kernels with one argument from each `mp_list`. A single type counts as a list of
/// one: `product<depthwise, mp_list<f32, qs8>, nchw44, cpu, window<3>>`.
template <template <class, class, class, class...> class Operator, class... Lists>
using product =
    boost::mp11::mp_product<detail::kernel_maker<Operator>::template fn, detail::as_list<Lists>...>;

/// The list of all of an operator's kernels on one backend.
template <template <class, class, class, class...> class Operator, class Backend>
using every = product<Operator, supported_types<Operator>, supported_layouts<Operator>, Backend>;

/// What a kernel set's `plan` gives. It has the members of a kernel type's plan, and takes
/// `any_view`s.
template <template <class, class, class, class...> class Operator>
using any_plan =
    typename detail::operator_of<Operator>::type::template plan<detail::erased_arguments>;

/// One member of a kernel set.
struct kernel_info {
  const char* name;  ///< The operator's.
  kernel_key key{};
};

/// Kernel types, lists of them and other sets, flattened. Only these are ever instantiated.
template <class... Members>
struct kernel_set {
  /// The members as one `mp_list`, without repeats.
  using list =
      typename detail::without_repeats<typename detail::flatten<mp_list<Members...>>::type>::type;

  /// The members as values, in order.
  static constexpr auto contents() {
    return []<class... Kernels>(mp_list<Kernels...>) {
      return std::array<kernel_info, sizeof...(Kernels)>{{{Kernels::name, Kernels::key}...}};
    }(list{});
  }

  /// Plans with the member that `key` names. Of several whose options suit the problem, the one
  /// with the most options wins. If there is none, the error names the entry to add.
  template <template <class, class, class, class...> class Operator>
  OPKILN_BY_FLAGS static result<any_plan<Operator>> plan(
      const kernel_key& key, const typename detail::operator_of<Operator>::type::problem& problem) {
    using operation = typename detail::operator_of<Operator>::type;
    const auto missing = [](const kernel_key& absent, const status* /*mismatch*/) {
      return detail::missing_kernel(operation::name, absent);
    };
    return detail::cold_call(&detail::dispatch<operation, decltype(missing)>)(
        detail::entries_of<operation, list>, key, problem, missing);
  }
};

template <class... Members>
struct detail::flatten<kernel_set<Members...>> {
  using type = typename kernel_set<Members...>::list;
};

}  // namespace opkiln
