// The thin compiled shim through which host code calls GPU kernels.
#pragma once

#include <array>
#include <boost/mp11/algorithm.hpp>

#include <ops/kernel_set.hpp>

namespace opkiln {

namespace detail {

// The arguments of a kernel's `device_entry`.
template <class Kernel>
struct device_side {
  using config = typename Kernel::config;
  using spec = typename config::operation::spec;
};
template <class Kernel>
  requires requires { typename Kernel::device_spec; }
struct device_side<Kernel> {
  using config = typename Kernel::device_config;
  using spec = typename Kernel::device_spec;
};

template <class Kernel, class Backend>
consteval bool runs_on() {
  if constexpr (requires { Kernel::key; } || requires { typename Kernel::device_spec; }) {
    return backend(typename device_side<Kernel>::config::backend{}) == backend(Backend{});
  } else {
    return false;
  }
}
template <class Backend>
struct is_on {
  template <class Kernel>
  using fn = mp::mp_bool<runs_on<Kernel, Backend>()>;
};

template <class Spec>
using prepare_function = status (*)(Spec&);

// A pointer to an entry's own pointer, which has one type whatever the operator.
template <class Config, class Spec>
inline constexpr prepare_function<Spec> device_entry_of = &device_entry<Config, Spec>::prepare;

template <class... Kernels>
constexpr auto device_entries(mp_list<Kernels...> /*kernels*/) {
  return std::array<const void*, sizeof...(Kernels)>{
      static_cast<const void*>(&device_entry_of<typename device_side<Kernels>::config,
                                                typename device_side<Kernels>::spec>)...};
}

}  // namespace detail

/// Compiles those of `Kernels`, a kernel, a list or a set, that run on `Backend`. Other files then
/// use them with any compiler, and with no header of the vendor's. A shim is a file of three lines:
///
///     #include <ops/backend/cuda.hpp>
///     #include "kernels.hpp"
///     template class opkiln::shim<kernels, opkiln::cuda>;
template <class Kernels, class Backend>
class shim {
  using members =
      boost::mp11::mp_copy_if_q<typename kernel_set<Kernels>::list, detail::is_on<Backend>>;
  static_assert(Backend::info.space == memory::device,
                "opkiln: a shim's second argument is ops::cuda or ops::hip");
  static_assert(!boost::mp11::mp_empty<members>::value,
                "opkiln: none of these kernels runs on the shim's backend");

  // An address that leaves the file makes the compiler emit the function.
  static const void* entries();
};

template <class Kernels, class Backend>
const void* shim<Kernels, Backend>::entries() {
  static constexpr auto all = detail::device_entries(members{});
  return &all;
}

}  // namespace opkiln
