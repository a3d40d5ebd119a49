// The instruction sets of this architecture, and the choice among them when a plan is made.
#pragma once

#include <boost/mp11/algorithm.hpp>
#include <type_traits>

#include <ops/backend.hpp>
#include <ops/backend/cpu/isa/mcu.hpp>
#include <ops/backend/cpu/isa/portable.hpp>
#include <ops/detail/kernel.hpp>
#include <ops/detail/unoptimised_floats.hpp>
#ifdef __x86_64__
#include <ops/backend/cpu/isa/avx2.hpp>
#include <ops/backend/cpu/isa/avx512.hpp>
#include <ops/backend/cpu/isa/avx512_vnni.hpp>
#elif defined(__aarch64__)
#include <ops/backend/cpu/isa/neon.hpp>
#include <ops/backend/cpu/isa/neon_dot.hpp>
#endif

namespace opkiln::detail {

inline namespace OPKILN_FLAGS {

// Best first.
#ifdef __x86_64__
using usual_targets = mp_list<avx512_vnni::target, avx512::target, avx2::target, portable::target>;
#elif defined(__aarch64__)
using usual_targets = mp_list<neon_dot::target, neon::target>;
#elif defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
using usual_targets = mp_list<mcu::target>;
#else
using usual_targets = mp_list<portable::target>;
#endif
using all_targets = mp::mp_set_push_back<usual_targets, mcu::target, portable::target>;

template <class Isa>
struct is_target_of {
  template <class Target>
  using fn = std::is_same<typename Target::isa, Isa>;
};

template <class Backend>
struct targets_of;
template <>
struct targets_of<cpu> {
  using type = usual_targets;
};
// Sets of another architecture drop out, so that one list serves a cross build too.
template <class... Isas>
struct targets_of<cpu_with<Isas...>> {
  using type = mp::mp_append<mp::mp_copy_if_q<all_targets, is_target_of<Isas>>...>;
};

template <class Backend>
concept cpu_backend = requires { typename targets_of<Backend>::type; };

template <class Config, class Target, class Spec>
constexpr void prepare_for(Target isa, Spec& spec) {
  spec.isa = Target::isa::name;
  prepare(isa, typename Config::operation{}, Config{}, spec);
}

template <class Config, class Target, class Spec>
constexpr bool prepare_if_available(Spec& spec) {
  if (!Target::available()) return false;
  prepare_for<Config>(Target{}, spec);
  return true;
}

template <class Config, class Spec, class... Targets>
constexpr bool prepare_first(Spec& spec, mp_list<Targets...> /*compiled*/) {
  return (prepare_if_available<Config, Targets>(spec) || ...);
}

}  // namespace OPKILN_FLAGS

// An operator's kernel file defines `prepare(target, operator, Config, spec&)`, which also serves
// targets that derive from its own. It sets the spec's sizes and entry points, and is called only
// on a processor that runs its instruction set.
struct cpu_implementation {
  template <class Config, class Spec>
  OPKILN_BY_FLAGS static constexpr bool prepare(Spec& spec, status& error) {
    return prepare_first<Config>(spec, typename targets_of<typename Config::backend>::type{}) ||
           refuse(
               error, errc::unsupported_cpu,
               "this processor runs none of the kernel's instruction sets; add ops::isa::portable");
  }

  // Visits the spec as each instruction set would complete it. Only for constant expressions: at
  // run time, a processor may lack what `prepare` is compiled for.
  template <class Config, class Spec, class Visit>
  static constexpr void prepare_each(const Spec& resolved, const Visit& visit) {
    mp::mp_for_each<typename targets_of<typename Config::backend>::type>([&](auto isa) {
      Spec spec = resolved;
      prepare_for<Config>(isa, spec);
      visit(spec);
    });
  }
};

}  // namespace opkiln::detail
