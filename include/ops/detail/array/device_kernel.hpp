// The operators on arrays on a GPU. Their kernel types and plans have the members of the host's.
#pragma once

#include <cstddef>
#include <type_traits>

#include <ops/detail/array/kernel.hpp>
#include <ops/detail/core/device_constant.hpp>

namespace opkiln::detail {

template <class Operator, class Signature = typename Operator::signature>
class device_array_plan;

template <class Operator, class Output, class... Inputs>
class device_array_plan<Operator, Output(Inputs...)> {
  using spec = device_array_spec<typename Operator::spec>;

 public:
  OPKILN_BY_FLAGS device_array_plan() = default;
  OPKILN_BY_FLAGS explicit device_array_plan(const spec& prepared) : spec_(prepared) {}

  [[nodiscard]] constexpr const dims& output_shape() const { return spec_.output; }
  [[nodiscard]] static constexpr const char* instruction_set() { return "none"; }
  OPKILN_BY_FLAGS [[nodiscard]] std::size_t workspace_bytes(int workers = 1) const {
    return spec_.workspace.bytes(workers);
  }

  OPKILN_BY_FLAGS status run(const storage_t<Inputs>*... inputs, storage_t<Output>* output,
                             const context& resources = {}) const {
    if (status error; !check_planned(spec_.run != nullptr, error)) return error;
    return run_device_spec(spec_, resources, {address_of(output), address_of(inputs)...});
  }

 private:
  friend const device_runtime* device_of(const device_array_plan& plan) {
    return plan.spec_.device;
  }

  spec spec_{};
};

template <class Operator, class Backend, class Signature = typename Operator::signature>
struct device_array_kernel;

template <class Operator, class Backend, class Output, class... Inputs>
struct device_array_kernel<Operator, Backend, Output(Inputs...)> {
  using operation = Operator;  // These four are for the library alone.
  using on_backend = Backend;
  using device_config = plain_config<Operator, Backend>;
  using device_spec = device_array_spec<typename Operator::spec>;
  using problem = typename Operator::problem;
  using plan_type = device_array_plan<Operator>;
  static constexpr const char* name = Operator::name;

  OPKILN_BY_FLAGS static result<plan_type> plan(const problem& wanted) {
    const auto resolved = resolve_arrays<Operator>(wanted);
    if (!resolved) return resolved.error();
    device_spec spec{*resolved};
    if (auto prepared = device_entry<device_config, device_spec>::prepare(spec); !prepared)
      return prepared;
    return plan_type(spec);
  }

  OPKILN_BY_FLAGS static status run(const problem& wanted, const storage_t<Inputs>*... inputs,
                                    storage_t<Output>* output, stream_ref on = {}) {
    const auto planned = plan(wanted);
    if (!planned) return planned.error();
    return with_scratch(
        planned->workspace_bytes(), device_of(*planned), on,
        [&](const context& resources) { return planned->run(inputs..., output, resources); });
  }
};

template <class Kernel, const auto& Problem,
          class Signature = typename Kernel::operation::signature>
class constant_device_array_plan;

template <class Kernel, const auto& Problem, class Output, class... Inputs>
class constant_device_array_plan<Kernel, Problem, Output(Inputs...)> {
  using spec = typename Kernel::device_spec;
  static constexpr auto resolved = resolve_arrays<typename Kernel::operation>(Problem);
  static_assert(std::is_empty_v<invalid_problem<reason(resolved.error())>>);

  static constexpr spec given() { return {*resolved}; }
  static constexpr spec prepared() { return pruned<typename Kernel::device_config, &given>(); }

 public:
  static consteval dims output_shape() { return resolved->output; }
  static consteval std::size_t workspace_bytes(int workers = 1) {
    return prepared().workspace.bytes(workers);
  }

  OPKILN_BY_FLAGS static status run(const storage_t<Inputs>*... inputs, storage_t<Output>* output,
                                    const context& resources = {}) {
    static constexpr spec known = prepared();
    return run_device_spec(known, resources, {address_of(output), address_of(inputs)...});
  }
};

}  // namespace opkiln::detail
