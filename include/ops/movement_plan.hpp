// The plan of relayout and rotate. It never changes, so one can serve many threads at once.
#pragma once

#include <cstddef>

#include <ops/context.hpp>
#include <ops/detail/movement.hpp>

namespace opkiln {

/// Runs an operator that has one input, one output and no weights.
template <class Spec, class Arguments>
class movement_plan {
 public:
  movement_plan() = default;
  explicit movement_plan(const Spec& spec) : spec_(spec) {}

  [[nodiscard]] const shape& input_shape() const { return spec_.input; }
  [[nodiscard]] const shape& output_shape() const { return spec_.output; }
  /// The kernel, with its signature in full.
  [[nodiscard]] const kernel_key& key() const { return spec_.key; }
  /// The name of a tag in `ops::isa`, or "none" on a backend other than the CPU.
  [[nodiscard]] const char* instruction_set() const { return spec_.isa; }
  /// These operators need none.
  [[nodiscard]] std::size_t workspace_bytes(int /*workers*/ = 1) const { return 0; }

  /// An error leaves `dst` untouched.
  OPKILN_BY_FLAGS status run(const typename Arguments::src& src, const typename Arguments::dst& dst,
                             const context& lent = {}) const {
    return detail::run_movement(spec_, src, dst, lent);
  }

 private:
  friend const detail::device_runtime* device_of(const movement_plan& plan) {
    return plan.spec_.device;
  }

  Spec spec_;
};

}  // namespace opkiln
