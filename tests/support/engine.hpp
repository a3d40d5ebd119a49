// The backends under test, as run-time values, and the way to reach any kernel on any of them.
#pragma once

#include <array>
#include <boost/mp11/algorithm.hpp>
#include <cstddef>
#include <cstdint>

#include <ops/kernel_set.hpp>

#include "simt/backend.hpp"

namespace ops = opkiln;

namespace testing {

enum class engine : std::uint8_t {
  reference,
  avx512_vnni,
  avx512,
  avx_vnni,
  avx2,
  neon_dot,
  neon,
  portable,
  simt32,  // The SIMT executor, by its warp's size and its thread order.
  simt32_reversed,
  simt64,
  simt64_reversed,
  simt_cublas,  // With the double of cuBLAS.
  cuda,
  cuda_cublas,
  hip,
};

inline constexpr std::array engine_names{"reference",   "avx512_vnni",
                                         "avx512",      "avx_vnni",
                                         "avx2",        "neon_dot",
                                         "neon",        "portable",
                                         "simt32",      "simt32_reversed",
                                         "simt64",      "simt64_reversed",
                                         "simt_cublas", "cuda",
                                         "cuda_cublas", "hip"};

inline constexpr std::array host_engines{engine::reference, engine::avx512_vnni, engine::avx512,
                                         engine::avx_vnni,  engine::avx2,        engine::neon_dot,
                                         engine::neon,      engine::portable};

constexpr const char* name_of(engine which) {
  return engine_names.at(static_cast<std::size_t>(which));
}
constexpr bool is_device(engine which) { return which >= engine::simt32; }

// Build options leave engines out. Their tests count as skipped.
constexpr bool is_built(engine which) {
  return which == engine::reference || ((OPKILN_TEST_ENGINES >> static_cast<int>(which)) & 1) != 0;
}

constexpr engine best_built() {
  for (const engine each : host_engines) {
    if (each != engine::reference && is_built(each)) return each;
  }
  return engine::portable;
}

template <engine Which>
using isa_of = boost::mp11::mp_at_c<
    ops::mp_list<void, ops::isa::avx512_vnni, ops::isa::avx512, ops::isa::avx_vnni, ops::isa::avx2,
                 ops::isa::neon_dot, ops::isa::neon, ops::isa::portable>,
    static_cast<std::size_t>(Which)>;

// The backend of a device's engine, without a library.
template <engine Which>
using device_backend_of =
    boost::mp11::mp_if_c<Which == engine::hip, ops::hip,
                         boost::mp11::mp_if_c<(Which >= engine::cuda), ops::cuda, simt::backend>>;

// Calls `visit(backend)` with that of `which`, a device's engine that is built.
template <class Visit>
void on_device_of(engine which, const Visit& visit) {
  boost::mp11::mp_with_index<engine_names.size()>(static_cast<std::size_t>(which),
                                                  [&](auto number) {
                                                    constexpr engine own{decltype(number)::value};
                                                    if constexpr (is_device(own) && is_built(own))
                                                      visit(device_backend_of<own>{});
                                                  });
}

// Asks in a way of its own, so that a fault in the library's own detection shows as a
// failed test and not as a skipped one.
inline bool processor_has(engine which) {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (which == engine::avx512_vnni) return __builtin_cpu_supports("avx512vnni");
  if (which == engine::avx512) return __builtin_cpu_supports("avx512bw");
  if (which == engine::avx_vnni) return __builtin_cpu_supports("avxvnni");
  if (which == engine::avx2) return __builtin_cpu_supports("avx2");
#elif defined(__aarch64__)
  if (which == engine::neon_dot) {
    std::uint64_t features = 0;
    asm("mrs %0, ID_AA64ISAR0_EL1" : "=r"(features));
    return ((features >> 44) & 0xF) != 0;
  }
  if (which == engine::neon) return true;
#endif
  return which == engine::reference || which == engine::portable;
}

// A build with a GPU's engine runs its tests, which fail if there is no GPU.
inline bool host_runs(engine which) {
  return is_built(which) && (is_device(which) || processor_has(which));
}

template <template <class, class, class, class...> class Operator>
using problem_of = typename ops::detail::operator_of<Operator>::type::problem;

// Defined in all_kernels.hpp, and instantiated once per operator under tests/kernels/.
template <template <class, class, class, class...> class Operator>
ops::result<ops::any_plan<Operator>> plan_on(engine which, ops::signature types,
                                             ops::layout_pair layout,
                                             const problem_of<Operator>& problem);

// Has the same kernels complete the spec of a fused convolution's stage.
template <template <class, class, class, class...> class Operator>
bool prepare_on(engine which, typename ops::detail::operator_of<Operator>::type::spec& spec);

// An operator's support trait as values.
template <template <class, class, class, class...> class Operator>
inline constexpr auto signatures_of = []<class... Types>(ops::mp_list<Types...>) {
  return std::array{
      ops::signature(typename Types::src{}, typename Types::weights{}, typename Types::dst{})...};
}(ops::supported_types<Operator>{});

template <template <class, class, class, class...> class Operator>
inline constexpr auto layouts_of = []<class... Layouts>(ops::mp_list<Layouts...>) {
  return std::array{ops::layout_pair(typename Layouts::src{}, typename Layouts::dst{})...};
}(ops::supported_layouts<Operator>{});

}  // namespace testing
