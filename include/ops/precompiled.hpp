// A kernel that is compiled in one file and only declared in the others. `opkiln generate` writes
// both sides.
#pragma once

#include <ops/detail/core/kernel.hpp>

namespace opkiln {

namespace detail {
template <class Kernel>
concept works_on_arrays = requires { typename Kernel::on_backend; };
}  // namespace detail

/// Has the members of `Kernel`, and goes into kernel sets like it. A header says
///
///     extern template struct opkiln::precompiled<blur>;
///
/// and its includers then need no backend, and may use any compiler flags. One shim includes the
/// backend and says the same without `extern`.
template <class Kernel, bool OnArrays = detail::works_on_arrays<Kernel>>
struct precompiled : detail::usable_kernel<typename Kernel::config, precompiled<Kernel>> {
  using kernel = Kernel;

  static bool prepare(typename Kernel::config::operation::spec& spec, status& error);
};

// Outside the class, or `extern template` would not keep it from being compiled.
template <class Kernel, bool OnArrays>
bool precompiled<Kernel, OnArrays>::prepare(typename Kernel::config::operation::spec& spec,
                                            status& error) {
  return detail::compiled_here<typename Kernel::config>::prepare(spec, error);
}

/// The same for an operator on arrays. It has the kernel's `plan`.
template <class Kernel>
struct precompiled<Kernel, true> {
  using kernel = Kernel;
  using operation = typename Kernel::operation;  // For the library alone.
  using problem = typename Kernel::problem;
  using plan_type = typename Kernel::plan_type;
  static constexpr const char* name = Kernel::name;

  static result<plan_type> plan(const problem& wanted);
};

template <class Kernel>
auto precompiled<Kernel, true>::plan(const problem& wanted) -> result<plan_type> {
  return Kernel::plan(wanted);
}

}  // namespace opkiln
