// Choosing an instruction set once for many kernels, as a compiled model does.
#pragma once

#include <boost/mp11/algorithm.hpp>

#include <ops/backend/cpu/target.hpp>

namespace opkiln {

namespace detail {
template <class Target>
using backend_on = cpu_with<typename Target::isa>;
}  // namespace detail

/// An Mp11 list with one `cpu_with` for each of the backend's instruction sets on this
/// architecture, the best first.
template <class Backend>
using instruction_sets_of =
    boost::mp11::mp_transform<detail::backend_on, typename detail::targets_of<Backend>::type>;

/// True if this processor runs one of the backend's instruction sets.
template <class Backend>
OPKILN_BY_FLAGS bool runs_here() {
  return []<class... Targets>(boost::mp11::mp_list<Targets...>) {
    return (... || Targets::available());
  }(typename detail::targets_of<Backend>::type{});
}

}  // namespace opkiln
