// The instruction sets of this architecture, and the choice among them when a plan is made.
#pragma once

#include <boost/mp11/algorithm.hpp>
#include <type_traits>

#include <ops/backend.hpp>
#include <ops/backend/cpu/isa/portable.hpp>
#include <ops/detail/kernel.hpp>
#ifdef __x86_64__
#include <ops/backend/cpu/isa/avx2.hpp>
#include <ops/backend/cpu/isa/avx512.hpp>
#include <ops/backend/cpu/isa/avx512_vnni.hpp>
#endif

namespace opkiln::detail {

// Best first.
#ifdef __x86_64__
using all_targets = mp_list<avx512_vnni::target, avx512::target, avx2::target, portable::target>;
#else
using all_targets = mp_list<portable::target>;
#endif

template <class Isa>
struct is_target_of {
  template <class Target>
  using fn = std::is_same<typename Target::isa, Isa>;
};

template <class Backend>
struct targets_of;
template <>
struct targets_of<cpu> {
  using type = all_targets;
};
// Sets of another architecture drop out, so that one list serves a cross build too.
template <class... Isas>
struct targets_of<cpu_with<Isas...>> {
  using type = mp::mp_append<mp::mp_copy_if_q<all_targets, is_target_of<Isas>>...>;
};

template <class Backend>
concept cpu_backend = requires { typename targets_of<Backend>::type; };

template <class Config, class Target, class Spec>
bool prepare_if_available(Spec& spec) {
  if (!Target::available()) return false;
  spec.isa = Target::isa::name;
  prepare(Target{}, typename Config::operation{}, Config{}, spec);
  return true;
}

template <class Config, class Spec, class... Targets>
status prepare_first(Spec& spec, mp_list<Targets...> /*compiled*/) {
  if ((prepare_if_available<Config, Targets>(spec) || ...)) return {};
  return {errc::unsupported_cpu,
          "this processor runs none of the kernel's instruction sets; add ops::isa::portable"};
}

// An operator's kernel file defines `prepare(target, operator, Config, spec&)`, which also serves
// targets that derive from its own. It sets the spec's sizes and entry points, and is called only
// on a processor that runs its instruction set.
struct cpu_implementation {
  template <class Config, class Spec>
  static status prepare(Spec& spec) {
    require_strict_floats<Config>();
    return prepare_first<Config>(spec, typename targets_of<typename Config::backend>::type{});
  }
};

}  // namespace opkiln::detail
