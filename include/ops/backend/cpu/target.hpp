// The instruction sets of this architecture, as the targets of the CPU backend.
#pragma once

#include <boost/mp11/algorithm.hpp>
#include <type_traits>

#include <ops/backend.hpp>
#include <ops/backend/cpu/isa/helium.hpp>
#include <ops/backend/cpu/isa/mcu.hpp>
#include <ops/backend/cpu/isa/portable.hpp>
#include <ops/detail/core/target.hpp>
#include <ops/detail/core/unoptimised_floats.hpp>
#ifdef __x86_64__
#include <ops/backend/cpu/isa/avx2.hpp>
#include <ops/backend/cpu/isa/avx512.hpp>
#include <ops/backend/cpu/isa/avx512_vnni.hpp>
#include <ops/backend/cpu/isa/avx_vnni.hpp>
#elif defined(__aarch64__)
#include <ops/backend/cpu/isa/neon.hpp>
#include <ops/backend/cpu/isa/neon_dot.hpp>
#endif

namespace opkiln::detail {

namespace mp = boost::mp11;

inline namespace OPKILN_FLAGS {

// Best first.
#ifdef __x86_64__
using usual_targets = mp::mp_list<avx512_vnni::target, avx512::target, avx_vnni::target,
                                  avx2::target, portable::target>;
#elif defined(__aarch64__)
using usual_targets = mp::mp_list<neon_dot::target, neon::target>;
#elif defined(__ARM_FEATURE_MVE)
using usual_targets = mp::mp_list<helium::target>;
#elif defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M' || \
    defined(__riscv) && __riscv_xlen == 32
using usual_targets = mp::mp_list<mcu::target>;
#else
using usual_targets = mp::mp_list<portable::target>;
#endif
using all_targets = mp::mp_set_push_back<usual_targets, mcu::target, portable::target>;

template <class Isa>
struct is_target_of {
  template <class Target>
  using fn = std::is_same<typename Target::isa, Isa>;
};

template <>
struct targets_of<cpu> {
  using type = usual_targets;
};
// Sets of another architecture drop out, so that one list serves a cross build too.
template <class... Isas>
struct targets_of<cpu_with<Isas...>> {
  using type = mp::mp_append<mp::mp_copy_if_q<all_targets, is_target_of<Isas>>...>;
};

}  // namespace OPKILN_FLAGS
}  // namespace opkiln::detail
