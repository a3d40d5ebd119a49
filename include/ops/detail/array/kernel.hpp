// What the kernel types of all operators on arrays share: planning, and running on pointers.
//
// An operator is a struct with
//   name, signature        its public name, and `Output(Inputs...)` in dtypes
//   problem, spec          what the user asks for, and its validated form, an `array_spec`
//   resolve(problem, spec, error)   validation; the spec has its elements' sizes already
// A backend's target has, as in detail/core/target.hpp,
//   choose(target, operator, spec)              optional: the schedule that this spec needs
//   array_entry_of(target, operator, Schedule, spec)  the `array_entry`, by `schedule_or<Schedule>`
#pragma once

#include <boost/mp11/algorithm.hpp>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include <ops/backend.hpp>
#include <ops/detail/array/form.hpp>
#include <ops/detail/core/constant.hpp>
#include <ops/detail/core/scratch.hpp>
#include <ops/detail/core/target.hpp>
#include <ops/detail/core/tasks.hpp>
#include <ops/dtype.hpp>

namespace opkiln::detail {

// On an output that is not empty.
struct array_call {
  const void* spec;
  std::byte* const* data;  // Of the output, and then of the inputs, which are never written.
  worker_set workers{};

  template <class Spec>
  OPKILN_BY_FLAGS [[nodiscard]] const Spec& spec_as() const {
    return *static_cast<const Spec*>(spec);
  }
};

struct array_entry {
  errc (*run)(const array_call&) = nullptr;
  workspace_needs workspace{};
};

struct device_array_call : array_call {
  std::int32_t* fault = nullptr;
};

// On a GPU the entry lies in the spec, as that of the other operators does.
template <class Spec>
struct device_array_spec : Spec {
  const device_runtime* device = nullptr;
  workspace_needs workspace{};
  status (*run)(const device_array_call&) = nullptr;
};

struct any_schedule {};  // In place of a `scheduled`, for a run-time plan.

// A bare dtype stands for a signature in which all arrays have it.
template <class Types, int Inputs>
struct expand_arrays {
  template <class... Each>
  using function = Types(Each...);
  using type = mp::mp_apply<function, mp::mp_repeat_c<mp_list<Types>, Inputs>>;
};
template <class Output, class... Each, int Inputs>
struct expand_arrays<Output(Each...), Inputs> {
  using type = Output(Each...);
};
template <class Types, int Inputs>
using array_signature = typename expand_arrays<Types, Inputs>::type;

template <class Signature>
struct signature_parts;
template <class Output, class... Inputs>
struct signature_parts<Output(Inputs...)> {
  using output = Output;
  using inputs = mp_list<Inputs...>;
  static constexpr std::size_t count = sizeof...(Inputs);
};

template <class Dtype>
inline constexpr bool is_float_dtype = mp::mp_contains<mp_list<f32, f16, bf16>, Dtype>::value;

inline namespace OPKILN_FLAGS {

[[gnu::always_inline]] inline errc check_array_call(std::span<const array_reach> arrays,
                                                    array_call& call, const workspace_needs& needs,
                                                    const context& resources) {
  array_argument given[most_inputs + 1];
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const auto [before, bytes, element_bytes, may_be_output] = arrays[i];
    const bool is_output = may_be_output && call.data[i] == call.data[0];
    given[i] = {call.data[i] == nullptr ? nullptr : call.data[i] - before, is_output ? 0 : bytes,
                8 * element_bytes};
  }
  return cold_call(&check_run)({given, arrays.size()}, resources, needs, call.workers);
}

[[gnu::noinline]] inline errc run_arrays(std::span<const array_reach> arrays, array_call call,
                                         const array_entry& entry, const context& resources) {
  if (arrays[0].bytes == 0) return errc::ok;
  const errc fault = check_array_call(arrays, call, entry.workspace, resources);
  return fault != errc::ok ? fault : entry.run(call);
}

[[gnu::always_inline]] inline std::byte* address_of(const void* array) {
  return static_cast<std::byte*>(const_cast<void*>(array));
}

template <class Spec, class... Inputs>
[[gnu::always_inline]] inline status run_spec(const Spec& spec, const array_entry& entry,
                                              const context& resources, void* output,
                                              const Inputs*... inputs) {
  std::byte* const data[]{address_of(output), address_of(inputs)...};
  return status(run_arrays({spec.arrays, 1 + sizeof...(Inputs)}, {&spec, data}, entry, resources));
}

template <class Spec, std::size_t Arrays>
status run_device_spec(const device_array_spec<Spec>& spec, const context& resources,
                       std::byte* const (&data)[Arrays]) {
  if (spec.arrays[0].bytes == 0) return {};
  device_array_call call{{static_cast<const Spec*>(&spec), data}, resources.fault};
  const errc fault = check_array_call({spec.arrays, Arrays}, call, spec.workspace, resources);
  return fault != errc::ok ? status(fault) : spec.run(call);
}

template <class Operator, class Output, class... Inputs>
constexpr bool resolve_arrays(const typename Operator::problem& problem,
                              typename Operator::spec& spec, status& error,
                              Output (* /*signature*/)(Inputs...)) {
  array_reach* next = spec.arrays;
  constexpr int sizes[]{Output::info.bits, Inputs::info.bits...};
  for (const int bits : sizes) (next++)->element_bytes = bits / 8;
  return Operator::resolve(problem, spec, error);
}

template <class Operator>
constexpr result<typename Operator::spec> resolve_arrays(
    const typename Operator::problem& problem) {
  status error;
  typename Operator::spec spec{};
  constexpr typename Operator::signature* signature = nullptr;
  if (!resolve_arrays<Operator>(problem, spec, error, signature)) return error;
  return spec;
}

template <class Operator, class Schedule, class Target>
constexpr array_entry entry_on(Target isa, const typename Operator::spec& spec) {
  require_strict_floats<Operator>();
  if constexpr (requires { array_entry_of(isa, Operator{}, Schedule{}, spec); }) {
    return array_entry_of(isa, Operator{}, Schedule{}, spec);
  } else {
    require_backend<Operator, false>();
    return {};
  }
}

}  // namespace OPKILN_FLAGS
}  // namespace opkiln::detail
