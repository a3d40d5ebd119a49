// The plans of the operators on arrays of any rank. Their problems hold all shapes and strides, so
// a run takes a plain pointer for each input, and one for the output.
#pragma once

#include <cstddef>
#include <type_traits>

#include <ops/constant_plan.hpp>
#include <ops/detail/array/device_kernel.hpp>
#include <ops/detail/array/kernel.hpp>

namespace opkiln {

/// It never changes, so one can serve many threads at once.
template <class Operator, class Signature = typename Operator::signature>
class array_plan;

template <class Operator, class Output, class... Inputs>
class array_plan<Operator, Output(Inputs...)> {
  using spec = typename Operator::spec;

 public:
  OPKILN_BY_FLAGS array_plan() = default;
  OPKILN_BY_FLAGS constexpr array_plan(const spec& resolved, const detail::array_entry& entry,
                                       const char* isa)
      : spec_(resolved), entry_(entry), isa_(isa) {}

  [[nodiscard]] constexpr const dims& output_shape() const { return spec_.output; }
  /// The name of a tag in `ops::isa`, or "none" on a backend other than the CPU.
  [[nodiscard]] constexpr const char* instruction_set() const { return isa_; }
  OPKILN_BY_FLAGS [[nodiscard]] constexpr std::size_t workspace_bytes(int workers = 1) const {
    return entry_.workspace.bytes(workers);
  }

  /// Each pointer is that of the element whose indices are all 0. An error leaves the output
  /// untouched.
  OPKILN_BY_FLAGS status run(const storage_t<Inputs>*... inputs, storage_t<Output>* output,
                             const context& resources = {}) const {
    if (status error; !detail::check_planned(entry_.run != nullptr, error)) return error;
    return detail::run_spec(spec_, entry_, resources, output, inputs...);
  }

 private:
  spec spec_{};
  detail::array_entry entry_{};
  const char* isa_ = "none";
};

namespace detail {

template <class Operator, class Backend, class Signature = typename Operator::signature>
struct host_array_kernel;

template <class Operator, class Backend>
using array_kernel =
    std::conditional_t<Backend::info.space == memory::host, host_array_kernel<Operator, Backend>,
                       device_array_kernel<Operator, Backend>>;

template <class Operator, class Backend, class Output, class... Inputs>
struct host_array_kernel<Operator, Backend, Output(Inputs...)> {
  using operation = Operator;  // These two are for the library alone.
  using on_backend = Backend;
  using problem = typename Operator::problem;
  using plan_type = array_plan<Operator>;
  static constexpr const char* name = Operator::name;

  /// Validates a problem and prepares to run it. Allocates nothing. For a problem that is a
  /// constant, `constant_plan` leaves much less code.
  OPKILN_BY_FLAGS static constexpr result<plan_type> plan(const problem& wanted) {
    using targets = typename targets_of<Backend>::type;
    require_backend<Operator, !std::is_void_v<targets>>();
    const auto spec = resolve_arrays<Operator>(wanted);
    if (!spec) return spec.error();
    return plan_on(*spec, targets{});
  }

  /// Plans and runs in one call, with scratch that it allocates.
  OPKILN_BY_FLAGS static status run(const problem& wanted, const storage_t<Inputs>*... inputs,
                                    storage_t<Output>* output, executor_ref on = {}) {
    const auto planned = plan(wanted);
    if (!planned) return planned.error();
    return with_scratch(
        planned->workspace_bytes(on.workers()), nullptr, on,
        [&](const context& resources) { return planned->run(inputs..., output, resources); });
  }

 private:
  template <class Targets>
  OPKILN_BY_FLAGS static constexpr result<plan_type> plan_on(const typename Operator::spec& spec,
                                                             Targets /*best first*/) {
    if constexpr (mp::mp_empty<Targets>::value) {
      return status(errc::unsupported_cpu);
    } else {
      using best = mp::mp_front<Targets>;
      if (!best::available()) return plan_on(spec, mp::mp_rest<Targets>{});
      const array_entry entry = entry_on<Operator, any_schedule>(best{}, spec);
      status error;
      if (!entry.workspace.per_worker.overflowed()) return plan_type(spec, entry, best::isa::name);
      refuse(error, errc::overflow, "the workspace would overflow its size");
      return error;
    }
  }
};

inline namespace OPKILN_FLAGS {

// All instruction sets share these two.
template <class Operator, const auto& Problem>
inline constexpr auto resolved_arrays = resolve_arrays<Operator>(Problem);
template <class Operator, const auto& Problem>
inline constexpr typename Operator::spec constant_spec = *resolved_arrays<Operator, Problem>;

template <class Operator, const auto& Problem, class Target>
inline constexpr array_entry constant_entry = [] {
  constexpr const auto& spec = constant_spec<Operator, Problem>;
  if constexpr (requires { choose(Target{}, Operator{}, spec); }) {
    return entry_on<Operator, scheduled<any_schedule, choose(Target{}, Operator{}, spec)>>(Target{},
                                                                                           spec);
  } else {
    return entry_on<Operator, any_schedule>(Target{}, spec);
  }
}();

}  // namespace OPKILN_FLAGS

template <class Operator, const auto& Problem, class Targets, class Signature>
class constant_array_plan;

template <class Operator, const auto& Problem, class... Targets, class Output, class... Inputs>
class constant_array_plan<Operator, Problem, mp_list<Targets...>, Output(Inputs...)> {
  static_assert(
      std::is_empty_v<invalid_problem<reason(resolved_arrays<Operator, Problem>.error())>>);

 public:
  static consteval dims output_shape() { return constant_spec<Operator, Problem>.output; }

  static consteval std::size_t workspace_bytes(int workers = 1) {
    std::size_t most = 0;
    for (const std::size_t each :
         {most, constant_entry<Operator, Problem, Targets>.workspace.bytes(workers)...})
      most = each > most ? each : most;
    return most;
  }

  OPKILN_BY_FLAGS static status run(const storage_t<Inputs>*... inputs, storage_t<Output>* output,
                                    const context& resources = {}) {
    const array_entry* best = nullptr;
    ((best = best == nullptr && Targets::available() ? &constant_entry<Operator, Problem, Targets>
                                                     : best),
     ...);
    if (best == nullptr) return status(errc::unsupported_cpu);
    return run_spec(constant_spec<Operator, Problem>, *best, resources, output, inputs...);
  }
};

}  // namespace detail

/// A constant problem of an operator on arrays. It has the members of an `array_plan`, as static
/// ones.
template <class Kernel, const typename Kernel::problem& Problem, class... Options>
  requires requires { typename Kernel::on_backend; }
class constant_plan<Kernel, Problem, Options...>
    : public std::conditional_t<Kernel::on_backend::info.space == memory::host,
                                detail::constant_array_plan<
                                    typename Kernel::operation, Problem,
                                    typename detail::targets_of<typename Kernel::on_backend>::type,
                                    typename Kernel::operation::signature>,
                                detail::constant_device_array_plan<Kernel, Problem>> {
  static_assert(sizeof...(Options) == 0, "opkiln: only a convolution takes a residual or slices");
};

}  // namespace opkiln
