// The plan of an operator that has one input and no weights. It never changes, so one can serve
// many threads at once.
#pragma once

#include <cstddef>

#include <ops/context.hpp>
#include <ops/detail/weightless/run.hpp>

namespace opkiln {

namespace detail {

// What a plan without weights knows, however many inputs it has.
template <class Spec>
class weightless_plan_base {
 public:
  OPKILN_BY_FLAGS weightless_plan_base() = default;
  OPKILN_BY_FLAGS constexpr explicit weightless_plan_base(const Spec& spec) : spec_(spec) {}

  [[nodiscard]] constexpr const shape& input_shape() const { return spec_.input; }
  [[nodiscard]] constexpr const shape& output_shape() const { return spec_.output; }
  /// The kernel, with its signature in full.
  [[nodiscard]] constexpr const kernel_key& key() const { return spec_.key; }
  /// The name of a tag in `ops::isa`, or "none" on a backend other than the CPU.
  [[nodiscard]] constexpr const char* instruction_set() const { return spec_.isa; }
  /// Only pooling needs any.
  OPKILN_BY_FLAGS [[nodiscard]] constexpr std::size_t workspace_bytes(int workers = 1) const {
    return spec_.workspace.bytes(workers);
  }

 protected:
  [[nodiscard]] constexpr const Spec& spec() const { return spec_; }

 private:
  OPKILN_BY_FLAGS friend const device_runtime* device_of(const weightless_plan_base& plan) {
    return plan.spec_.device;
  }

  Spec spec_{};
};

}  // namespace detail

/// Runs an operator that has one input, one output and no weights.
template <class Spec, class Arguments>
class unary_plan : public detail::weightless_plan_base<Spec> {
 public:
  using detail::weightless_plan_base<Spec>::weightless_plan_base;

  /// An error leaves `dst` untouched.
  OPKILN_BY_FLAGS status run(const typename Arguments::src& src, const typename Arguments::dst& dst,
                             const context& resources = {}) const {
    return detail::run_unary(this->spec(), src, dst, resources);
  }
};

}  // namespace opkiln
